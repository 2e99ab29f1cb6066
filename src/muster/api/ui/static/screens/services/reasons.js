// Why instances are not ready. Those with one reason are told of once, so a thousand alike are one entry.

import { h } from "../../core/dom.js";
import { capital, count } from "../../core/format.js";
import { memo } from "../../core/memo.js";
import { badge, toneOf } from "../../parts/badge.js";
import { card } from "../../parts/layout.js";
import { addressOf, allocationLink, checkResult, nextStep, nodeLink } from "./instance.js";
import { STATES } from "./states.js";

const MOST_REASONS = 5;

export function reasonsCard(namespace) {
  const grouped = memo(byReason);
  return (instances) => {
    const groups = grouped(instances);
    if (!groups.length) return null;
    const rest = groups.length - MOST_REASONS;
    return card({ title: "Why", flush: true },
      h("ul.entries.reasons", null, groups.slice(0, MOST_REASONS).map((group) => reason(group, namespace))),
      rest > 0 && h("p.card-foot.muted", null, `The list of instances has ${count(rest, "more reason")}.`),
    );
  };
}

function byReason(instances) {
  const troubled = instances.filter((each) => each.State !== "ready");
  return [...Map.groupBy(troubled, (each) => `${each.State} ${each.Reason}`).values()]
    .map((members) => ({ first: members[0], size: members.reduce((sum, each) => sum + each.Count, 0) }))
    .sort((a, b) => STATES.indexOf(a.first.State) - STATES.indexOf(b.first.State) || b.size - a.size);
}

function reason({ first, size }, namespace) {
  const address = addressOf(first);
  const isPlaced = Boolean(first.AllocID || address);
  return h("li", { key: `${first.State} ${first.ID}` },
    h("div", null, badge(first.State)),
    h("div.reason", null,
      h("div", null,
        h("h3", null, capital(first.Reason)),
        h("div.where", null,
          (size > 1 || !isPlaced) && h("span", null, count(size, "instance"), isPlaced && ", such as"),
          address && h("span.mono", null, address),
          first.NodeName && h("span", null, "on ", nodeLink(first)),
          first.AllocID && h("span", null, "in allocation ", allocationLink(first, namespace)),
        ),
      ),
      first.Checks.filter((check) => ["bad", "warn"].includes(toneOf(check.Status))).map(checkResult),
      nextStep(first),
    ),
  );
}
