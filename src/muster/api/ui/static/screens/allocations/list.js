// The table of a job's or a node's allocations.

import { to } from "../../core/address.js";
import { h } from "../../core/dom.js";
import { capital, number, shortId } from "../../core/format.js";
import { toneOf } from "../../parts/badge.js";
import { ago } from "../../parts/time.js";
import { status } from "../common/status.js";

const href = (allocation) => to.allocation(allocation.ID, allocation.Namespace);

/** `owner` is "job" or "node". */
export function allocationsLayout(owner) {
  const nameOf = ({ Name: name, JobID: job }) => (owner === "job" ? name.slice(job.length + 1) : name);
  const columns = [
    { title: "Allocation", cell: (each) => [h("a.name", { href: href(each), title: each.Name }, nameOf(each)), marks(each)] },
    { title: "ID", width: "92px", class: "wide muted", cell: (each) => h("span.mono", null, shortId(each.ID)) },
    { title: "Status", width: "116px", cell: (each) => status(each.Status, { inList: true }) },
    owner === "job"
      ? { title: "Node", width: "14%", class: "wide", cell: (each) => h("a", { href: to.node(each.NodeID) }, each.NodeName) }
      : { title: "Job", width: "14%", class: "wide", cell: (each) => h("a", { href: to.job(each.JobID, each.Namespace) }, each.JobID) },
    { title: "Latest", width: "24%", class: "widest muted", cell: (each) => h("span", { title: each.Note }, each.Note) },
    { title: "Version", width: "68px", class: owner === "job" ? "muted number" : "wide muted number", cell: (each) => each.JobVersion },
    { title: "Restarts", width: "76px", class: "widest muted number", cell: (each) => number(each.Restarts) },
    { title: "Created", width: "96px", class: "wide muted number", cell: (each) => ago(each.CreateTime) },
  ];
  return { columns, key: (each) => each.ID, href };
}

export function marks({ Canary: isCanary, Healthy: isHealthy, Trouble: trouble }) {
  return [
    isCanary && [" ", h("span.badge.accent", null, "Canary")],
    (trouble || isHealthy === false) && [" ", h("span.badge", { class: toneOf(trouble || "failed") }, capital(trouble || "unhealthy"))],
  ];
}
