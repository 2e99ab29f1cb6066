// One service: how it is, why, and how it came to that.

import { path, to, withQuery } from "../../core/address.js";
import { h } from "../../core/dom.js";
import { count, number } from "../../core/format.js";
import { navigate } from "../../core/router.js";
import { badge, tags } from "../../parts/badge.js";
import { button } from "../../parts/controls.js";
import { card, facts, heading } from "../../parts/layout.js";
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
  const history = namespace === "*" ? {} : page.live(path`/v1/muster/history/${name}`, { namespace });
  const [reasons, instances] = [reasonsCard(namespace), instancesCard(namespace, why)];
  const [timeline, changes] = [timelineCard(page, history), changesCard(namespace, history)];

  function body(answer) {
    // The namespace "*" stands for the one that has the name.
    if (answer.Namespace !== namespace) return navigate(to.service(name, answer.Namespace), { replace: true });
    const hasInstances = answer.Instances.length > 0;
    return [
      hasInstances ? overview(answer) : !answer.Notes.length && absence(answer),
      reasons(answer),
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

function overview({ Namespace, Counts, Listed, JobIDs, Tags }) {
  const jobs = [
    JobIDs.slice(0, MOST_JOBS).map((id) => h("a", { key: id, href: to.job(id, Namespace) }, id)),
    JobIDs.length > MOST_JOBS && h("span.muted", null, `and ${number(JobIDs.length - MOST_JOBS)} more`),
  ];
  return card({ key: "overview" },
    facts([
      ["Ready", readiness(Counts)],
      ["Listed", count(Listed, "instance")],
      [JobIDs.length > 1 ? "Jobs" : "Job", JobIDs.length > 0 && h("span.inline", null, jobs)],
      ["Tags", Tags.length > 0 && tags(Tags, 6)],
    ]),
  );
}

function absence({ Namespace: here, Summary, NextStep, Suggestions }) {
  const suggest = ({ Name, Namespace }) =>
    button(Namespace === here ? Name : `${Name} in ${Namespace}`, { icon: "services", href: to.service(Name, Namespace) });
  return card({ key: "absence", flush: true },
    empty({ icon: "missing", title: Summary, text: !Suggestions.length && NextStep },
      Suggestions.length > 0 && h("div.inline.suggestions", null, Suggestions.map(suggest)),
    ),
  );
}
