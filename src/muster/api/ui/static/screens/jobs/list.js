// All jobs, the troubled ones first.

import { to, withQuery } from "../../core/address.js";
import { h } from "../../core/dom.js";
import { capital, number } from "../../core/format.js";
import { session } from "../../core/session.js";
import { button } from "../../parts/controls.js";
import { heading } from "../../parts/layout.js";
import { empty, loaded } from "../../parts/states.js";
import { ago } from "../../parts/time.js";
import { longList } from "../common/long-list.js";
import { namespaceOnAPhone } from "../common/namespace.js";
import { status } from "../common/status.js";
import { runningBar } from "./running.js";

const href = (job) => to.job(job.ID, job.Namespace);

export const kindOf = (job) => capital(job.Launch || job.Type);

export function jobsLayout({ withNamespace = false, nameOf = (job) => job.ID } = {}) {
  const columns = [
    {
      title: "Job",
      cell: (job) => [h("a.name", { href: href(job), title: job.ID }, nameOf(job)), withNamespace && namespaceOnAPhone(job)],
    },
    { title: "Status", width: "124px", cell: (job) => status(job.Status, { inList: true }) },
    { title: "Running", width: "22%", class: "running-column", cell: running },
    withNamespace && { title: "Namespace", width: "13%", class: "wide muted", cell: (job) => job.Namespace },
    { title: "Type", width: "128px", class: "wide muted", cell: kindOf },
    { title: "Version", width: "76px", class: "widest muted number", cell: (job) => job.Version },
    { title: "Submitted", width: "112px", class: "widest muted number", cell: (job) => ago(job.SubmitTime) },
  ];
  return { columns: columns.filter(Boolean), key: href, href };
}

function running(job) {
  return job.Launch ? h("span.meter-text", null, `${number(job.Children.Running)} now`) : runningBar(job.Groups);
}

export default function jobs(page) {
  page.title = "Jobs";
  const list = longList(page, "/v1/muster/jobs", { namespace: page.namespace });
  const run = withQuery("/ui/run", { namespace: page.namespace === "*" ? "" : page.namespace });
  const none = empty({ icon: "jobs", title: "No jobs yet", text: "Run one from a job file, in HCL or JSON." });
  return () => {
    const withNamespace = page.namespace === "*" && session.namespaces.length > 1;
    return [
      heading({ title: "Jobs", actions: button("Run a job", { kind: "primary", icon: "plus", href: run }) }),
      loaded(list.answer(), "the jobs", (window) =>
        list.view(window, { label: "Jobs", none, ...jobsLayout({ withNamespace }) }),
      ),
    ];
  };
}
