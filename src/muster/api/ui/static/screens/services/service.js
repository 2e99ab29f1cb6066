// One service: how it is, why, and how it came to that.

import { path, to, withQuery } from "../../core/address.js";
import { h } from "../../core/dom.js";
import { count, number } from "../../core/format.js";
import { memo } from "../../core/memo.js";
import { badge, tags, toneOf } from "../../parts/badge.js";
import { button } from "../../parts/controls.js";
import { callout, card, facts, heading } from "../../parts/layout.js";
import { empty, loaded } from "../../parts/states.js";
import { changesCard } from "./changes.js";
import { instancesCard } from "./instances.js";
import { reasonsCard } from "./reasons.js";
import { readiness } from "./states.js";
import { timelineCard } from "./timeline.js";

const MOST_JOBS = 5;

export default function service(page) {
  const { id: name, namespace } = page;
  const why = page.live(path`/v1/muster/why/${name}`, { namespace });
  const history = page.live(path`/v1/muster/history/${name}`, { namespace });
  const [reasons, instances] = [reasonsCard(namespace), instancesCard(namespace, why)];
  const [timeline, changes, summed] = [timelineCard(page, history), changesCard(namespace, history), memo(sum)];

  function body(answer) {
    const hasInstances = answer.Instances.length > 0;
    return [
      hasInstances ? overview(answer, summed(answer.Instances)) : absence(answer),
      reasons(answer.Instances),
      (hasInstances || history.data?.Changes.length > 0) && [timeline(), hasInstances && instances(), changes()],
    ];
  }

  return () => [
    heading({
      trail: [["Services", "/ui/"], [namespace, withQuery("/ui/", { namespace })]],
      title: name,
      status: h("span", { role: "status", "aria-label": "Verdict" }, why.data && badge(why.data.Verdict)),
      note: why.data?.Instances.length > 0 && why.data.Summary,
    }),
    loaded(why, "this service", body),
  ];
}

function sum(instances) {
  const counts = {};
  for (const { State, Count } of instances) counts[State] = (counts[State] ?? 0) + Count;
  const distinct = (values) => [...new Set(values)].filter(Boolean);
  return {
    counts,
    listed: instances.filter((each) => each.Listed).length,
    jobs: distinct(instances.map((each) => each.JobID)),
    nodes: distinct(instances.map((each) => each.NodeName)).length,
    tags: distinct(instances.flatMap((each) => each.Tags)),
    steps: new Set(instances.map((each) => each.NextStep)),
  };
}

function overview({ Namespace, Verdict, NextStep }, { counts, listed, jobs, nodes, steps, tags: allTags }) {
  const jobLinks = jobs.slice(0, MOST_JOBS).map((id) => h("a", { key: id, href: to.job(id, Namespace) }, id));
  const moreJobs = jobs.length > MOST_JOBS && h("span.muted", null, `and ${number(jobs.length - MOST_JOBS)} more`);
  return card({ key: "overview" },
    facts([
      ["Ready", readiness(counts)],
      ["Listed", count(listed, "instance")],
      ["Runs on", nodes > 0 && count(nodes, "node")],
      [jobs.length > 1 ? "Jobs" : "Job", jobs.length > 0 && h("span.inline", null, jobLinks, moreJobs)],
      ["Tags", allTags.length > 0 && tags(allTags, 6)],
    ]),
    NextStep && !steps.has(NextStep) && callout(toneOf(Verdict), NextStep),
  );
}

function absence({ Namespace: here, Summary, NextStep, Suggestions }) {
  const suggest = ({ Name, Namespace }) =>
    button(Namespace === here ? Name : `${Name} in ${Namespace}`, { icon: "services", href: to.service(Name, Namespace) });
  return card({ key: "absence", flush: true },
    empty({ icon: "missing", title: Summary, text: NextStep },
      Suggestions.length > 0 && h("div.inline.suggestions", null, Suggestions.map(suggest)),
    ),
  );
}
