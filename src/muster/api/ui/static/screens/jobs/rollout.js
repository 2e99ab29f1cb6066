// A deployment that is under way, or that has failed.

import { h } from "../../core/dom.js";
import { number } from "../../core/format.js";
import { badge } from "../../parts/badge.js";
import { button } from "../../parts/controls.js";
import { card, facts } from "../../parts/layout.js";
import { stackedBar } from "../../parts/meter.js";
import { ago } from "../../parts/time.js";
import { promote } from "./orders.js";

const awaitsPromotion = (group) => group.DesiredCanaries > 0 && !group.Promoted;
const share = (part, whole) => `${number(part)} of ${number(whole)}`;

export function rollout(page, job) {
  const deployment = job.Deployment;
  const hasFailed = deployment?.Status === "failed" && deployment.JobVersion === job.Version;
  if (!hasFailed && !["running", "paused"].includes(deployment?.Status)) return null;
  const groups = Object.entries(deployment.TaskGroups);
  const waiting = groups.map(([, group]) => group).filter(awaitsPromotion);
  const isReady = waiting.every((group) => group.HealthyAllocs >= group.DesiredCanaries);
  const actions = hasFailed
    ? job.Version > 0 && button("Choose a version to revert to", { icon: "revert", href: page.address({ tab: "versions" }) })
    : waiting.length > 0 && button("Promote", { kind: isReady ? "primary" : null, onclick: () => promote(deployment) });
  return card({ title: `Rollout of version ${deployment.JobVersion}`, note: stage(deployment, waiting, isReady), actions },
    hasFailed && h("p", null, deployment.StatusDescription),
    groups.map(([name, group]) => progress(name, group, deployment.Status === "running")),
  );
}

function stage(deployment, waiting, isReady) {
  if (deployment.Status !== "running") return badge(deployment.Status);
  const label = !waiting.length ? "In progress" : isReady ? "Waiting for promotion" : "Trying canaries";
  return badge("pending", { label });
}

function progress(name, group, isRunning) {
  const { DesiredTotal: total, PlacedAllocs: placed, HealthyAllocs: healthy, UnhealthyAllocs: unhealthy } = group;
  const trying = Math.max(placed - healthy - unhealthy, 0);
  const parts = [["good", healthy], ["busy", trying], ["bad", unhealthy], ["unfilled", total - placed]];
  // The deadline holds only while the group waits for an allocation to turn healthy.
  const isTimed = isRunning && healthy < (awaitsPromotion(group) ? group.DesiredCanaries : total);
  const canaries = share(group.PlacedCanaries?.length ?? 0, group.DesiredCanaries);
  return h("div.progress", { key: name, role: "group", "aria-label": name },
    h("h3", null, name),
    stackedBar(parts, `${share(healthy, total)} healthy`),
    facts([
      ["Canaries", group.DesiredCanaries > 0 && (group.Promoted ? "Promoted" : canaries)],
      ["Placed", share(placed, total)],
      ["Healthy", share(healthy, total)],
      ["Unhealthy", unhealthy > 0 && number(unhealthy)],
      ["Progress deadline", isTimed && ago(group.RequireProgressBy)],
      ["Promotion", awaitsPromotion(group) && (group.AutoPromote ? "Automatic" : "By hand")],
      ["On failure", group.AutoRevert && "Reverts"],
    ]),
  );
}
