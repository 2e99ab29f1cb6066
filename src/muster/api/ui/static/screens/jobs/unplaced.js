import { h } from "../../core/dom.js";
import { count } from "../../core/format.js";
import { callout } from "../../parts/layout.js";

/** Why the scheduler finds no place, as the agent words it. */
export function unplaced(groups) {
  return groups.map(({ Group: group, Count: amount, Reasons: reasons }) =>
    callout("warn",
      h("strong", null, `${count(amount, "allocation")} of group “${group}” cannot be placed`),
      h("ul.causes", null, reasons.map((reason) => h("li", null, reason))),
    ),
  );
}
