// What a job wants, and how far it has come.

import { to } from "../../core/address.js";
import { h } from "../../core/dom.js";
import { capital, number } from "../../core/format.js";
import { toneOf } from "../../parts/badge.js";
import { card, facts } from "../../parts/layout.js";
import { stackedBar } from "../../parts/meter.js";
import { empty, loaded } from "../../parts/states.js";
import { table } from "../../parts/table.js";
import { ago } from "../../parts/time.js";
import { allocationsLayout } from "../allocations/list.js";
import { longList } from "../common/long-list.js";
import { jobsLayout, kindOf } from "./list.js";
import { rollout } from "./rollout.js";
import { runningBar } from "./running.js";
import { unplaced } from "./unplaced.js";

const INSTANCE_STATES = ["ready", "starting", "failing", "suspect", "draining"];
const GROUP_COLUMNS = [
  { title: "Group", cell: (group) => h("strong", null, group.Name) },
  { title: "Running", width: "50%", cell: (group) => runningBar([group]) },
];

export function overview(page, allocations) {
  const launches = longList(page, "/v1/muster/jobs", { namespace: page.namespace, parent: page.id }, "launch-");
  return (job) => [
    unplaced(job.Unplaced),
    rollout(page, job),
    card({}, facts([
      ["Type", kindOf(job)],
      ["Version", job.Version],
      ["Submitted", ago(job.SubmitTime)],
      ["Rollout", job.Deployment?.JobVersion === job.Version && capital(job.Deployment.Status)],
      ["Namespace", job.Namespace],
      ["Node pool", job.NodePool],
      ["Datacenters", job.Datacenters.map((name) => (name === "*" ? "Any" : name)).join(", ")],
      ["Priority", job.Priority],
    ])),
    job.Launch ? launched(job, launches) : placed(job, allocations),
  ];
}

function placed(job, allocations) {
  const none = empty({ icon: "allocations", title: "No allocations" });
  return [
    h("div.columns", null,
      card({ flush: true }, table({ label: "Groups", columns: GROUP_COLUMNS, rows: job.Groups, key: (group) => group.Name })),
      job.Services.length > 0 && card({ flush: true }, services(job)),
    ),
    h("h2.section-title", null, "Allocations"),
    allocations.view(job.Allocations, { label: "Allocations", none, ...allocationsLayout("job") }),
  ];
}

function launched(job, launches) {
  const none = empty({ icon: "jobs", title: "Nothing has been launched yet" });
  const layout = jobsLayout({ nameOf: (child) => child.ID.replace(`${job.ID}/`, "") });
  return [
    h("h2.section-title", null, "Launches"),
    loaded(launches.answer(), "its launches", (window) => launches.view(window, { label: "Launches", none, ...layout })),
  ];
}

function services(job) {
  const href = (service) => to.service(service.Name, job.Namespace);
  const columns = [
    { title: "Service", cell: (service) => h("a.name", { href: href(service) }, service.Name) },
    { title: "Ready", width: "50%", cell: (service) => readyBar(service.Counts) },
  ];
  return table({ label: "Services of the job", columns, rows: job.Services, key: href, href });
}

function readyBar(counts) {
  const states = INSTANCE_STATES.filter((state) => counts[state]);
  const all = states.reduce((sum, state) => sum + counts[state], 0);
  const words = states.map((state) => `${number(counts[state])} ${state}`).join(", ") || "no instances";
  return h("div.meter.running", null,
    stackedBar(states.map((state) => [toneOf(state), counts[state]]), words),
    h("span.meter-text", null, all ? `${number(counts.ready ?? 0)}/${number(all)}` : "0"),
  );
}
