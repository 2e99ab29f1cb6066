// One allocation.

import { path } from "../../core/address.js";
import { h } from "../../core/dom.js";
import { button } from "../../parts/controls.js";
import { chosenTab, heading, tabs } from "../../parts/layout.js";
import { loaded } from "../../parts/states.js";
import { slot } from "../common/slot.js";
import { status } from "../common/status.js";
import { trailOf } from "../jobs/trail.js";
import { files } from "./files.js";
import { marks } from "./list.js";
import { logs } from "./logs.js";
import { restart, stop } from "./orders.js";
import { overview } from "./overview.js";
import { hasEnded } from "./tasks.js";

const TABS = [["overview", "Overview", overview], ["logs", "Logs", logs], ["files", "Files", files]];

export default function allocationScreen(page) {
  const query = page.live(path`/v1/allocation/${page.id}`);
  const tab = slot(page);
  return () =>
    loaded(query, "this allocation", (allocation) => {
      const chosen = chosenTab(page, TABS);
      const [, , open] = TABS.find(([name]) => name === chosen);
      const isStopping = allocation.DesiredStatus !== "run" && !hasEnded(allocation);
      page.title = allocation.Name;
      return [
        heading({
          title: h("bdi", null, allocation.Name),
          trail: trailOf(allocation.Namespace, allocation.JobID),
          status: [status(isStopping ? "stopping" : allocation.ClientStatus), marks(allocation.DeploymentStatus ?? {})],
          note: allocation.DesiredDescription && `Stopped: ${allocation.DesiredDescription}`,
          actions: !isStopping && !hasEnded(allocation) && [
            button("Restart", { icon: "revert", onclick: () => restart(page, allocation) }),
            button("Stop", { icon: "stop", onclick: () => stop(allocation) }),
          ],
        }),
        tabs(page, TABS),
        h("div.stack", { key: chosen }, tab(chosen, open)(allocation)),
      ];
    });
}
