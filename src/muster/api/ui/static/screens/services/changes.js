// Each change of an instance's state, the newest first.

import { h } from "../../core/dom.js";
import { capital, clock, moment, number } from "../../core/format.js";
import { badge } from "../../parts/badge.js";
import { button } from "../../parts/controls.js";
import { icon } from "../../parts/icon.js";
import { card } from "../../parts/layout.js";
import { addressOf, allocationLink, nameOf, nodeLink } from "./instance.js";

const FIRST_SHOWN = 10;
const STEP = 50;
const DAY = 86_400e9;

export function changesCard(namespace, history) {
  let most = FIRST_SHOWN;
  return () => {
    if (!history.data?.Changes.length) return null;
    const { Changes, Begins, Now } = history.data;
    const older = Changes.length - most;
    return card({ title: "Changes", note: `Complete since ${moment(Begins)}`, flush: true },
      h("ol.entries.changes", null, Changes.slice(-most).reverse().map((change) => entry(change, Now, namespace))),
      older > 0 && h("div.card-foot", null,
        button(`Show older (${number(older)})`, { kind: "quiet", onclick: () => (most += STEP) }),
      ),
    );
  };
}

function entry(change, now, namespace) {
  const { Sequence, Time, From, To, Cause } = change;
  return h("li", { key: Sequence },
    h("time.muted", { title: moment(Time) }, now - Time < DAY ? clock(Time) : moment(Time)),
    h("span.transition", null,
      h("span.muted.small", null, From || "new"),
      icon("arrow"),
      h("span.unseen", null, " to "),
      badge(To || "gone", { plain: true }),
    ),
    h("span.where", null,
      (addressOf(change) || !change.AllocID) && h("span.mono", null, nameOf(change)),
      allocationLink(change, namespace),
      change.NodeName && h("span", null, nodeLink(change)),
    ),
    h("span.cause", null, capital(Cause)),
  );
}
