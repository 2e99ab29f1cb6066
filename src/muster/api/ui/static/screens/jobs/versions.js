// A job's versions, each with what it changed.

import { path } from "../../core/address.js";
import { h } from "../../core/dom.js";
import { memo } from "../../core/memo.js";
import { badge } from "../../parts/badge.js";
import { button } from "../../parts/controls.js";
import { card } from "../../parts/layout.js";
import { loaded } from "../../parts/states.js";
import { ago } from "../../parts/time.js";
import { diffView } from "./diff.js";
import { revert } from "./orders.js";

export function versions(page) {
  const history = page.live(path`/v1/job/${page.id}/versions`, { namespace: page.namespace, diffs: true });
  const diffsOf = memo((answer) => (answer.Diffs ?? []).map(diffView));
  return (job) =>
    loaded(history, "its versions", (answer) =>
      answer.Versions.map((version, place) =>
        card(
          {
            key: version.Version,
            title: `Version ${version.Version}`,
            flush: true,
            note: h("span.inline", null,
              place === 0 && h("span.badge.accent", null, "Current"),
              version.Stable && badge("healthy", { label: "Stable" }),
              version.Stop && badge("stopped"),
              ago(version.SubmitTime),
            ),
            actions: [
              button("Source", { kind: "quiet", href: page.address({ tab: "source", version: version.Version }) }),
              place > 0 && button("Revert", { icon: "revert", onclick: () => revert(job, version) }),
            ],
          },
          diffsOf(answer)[place] ?? h("p.card-note", null, version.Version ? "The oldest version that is kept." : "The first version."),
        ),
      ),
    );
}
