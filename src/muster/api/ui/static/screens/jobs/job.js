// One job.

import { path, withQuery } from "../../core/address.js";
import { h } from "../../core/dom.js";
import { button } from "../../parts/controls.js";
import { chosenTab, heading, tabs } from "../../parts/layout.js";
import { loaded } from "../../parts/states.js";
import { longList } from "../common/long-list.js";
import { slot } from "../common/slot.js";
import { status } from "../common/status.js";
import { start, stop } from "./orders.js";
import { overview } from "./overview.js";
import { source } from "./source.js";
import { trailOf } from "./trail.js";
import { versions } from "./versions.js";

const TABS = [["overview", "Overview", overview], ["versions", "Versions", versions], ["source", "Source", source]];

export default function jobScreen(page) {
  const allocations = longList(page, path`/v1/muster/job/${page.id}`, { namespace: page.namespace });
  const tab = slot(page);
  return () => {
    const chosen = chosenTab(page, TABS);
    const [, , open] = TABS.find(([name]) => name === chosen);
    const answer = allocations.answer({ withRows: chosen === "overview" });
    return loaded(answer, `the job ${page.id} in namespace ${page.namespace}`, (job) => [
      heading({
        title: h("bdi", null, job.ID),
        trail: trailOf(job.Namespace, job.ParentID),
        status: status(job.Status),
        actions: [
          !job.ParentID && button("Edit", { href: withQuery("/ui/run", { namespace: job.Namespace, job: job.ID }) }),
          job.Stop
            ? button("Start", { kind: "primary", icon: "play", onclick: () => start(job) })
            : button("Stop", { icon: "stop", onclick: () => stop(job) }),
        ],
      }),
      tabs(page, TABS),
      h("div.stack", { key: chosen }, tab(chosen, (part) => open(part, allocations))(job)),
    ]);
  };
}
