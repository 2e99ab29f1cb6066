// Why instances are not ready. Those of a group with one cause are told of once, so a thousand alike are one entry.

import { to } from "../../core/address.js";
import { h } from "../../core/dom.js";
import { capital, count } from "../../core/format.js";
import { memo } from "../../core/memo.js";
import { badge, toneOf } from "../../parts/badge.js";
import { card } from "../../parts/layout.js";
import { ago } from "../../parts/time.js";
import { addressOf, allocationLink, checkResult, nextStep, nodeLink } from "./instance.js";
import { STATES } from "./states.js";

const MOST_REASONS = 5;

const causeOf = ({ State, Cause, JobID, Group }) => [State, Cause, JobID, Group].join(" ");

export function reasonsCard(namespace) {
  const grouped = memo(byCause);
  return ({ Instances, Notes, Omitted }) => {
    const groups = grouped(Instances);
    if (!groups.length && !Notes.length) return null;
    const isCut = Omitted > 0 && Instances.at(-1).State !== "ready";
    const rest = groups.length - MOST_REASONS;
    return card({ key: "reasons", title: groups.length || !Instances.length ? "Why" : "Notes", flush: true },
      h("ul.entries.explanations", null,
        groups.slice(0, MOST_REASONS).map((group) => reason(group, namespace, isCut)),
        Notes.map((each) => note(each, namespace)),
      ),
      rest > 0 && h("p.card-foot.muted", null, `The list of instances has ${count(rest, "more reason")}.`),
    );
  };
}

function byCause(instances) {
  const troubled = instances.filter((each) => each.State !== "ready" || each.NextStep);
  return [...Map.groupBy(troubled, causeOf).values()]
    .map((members) => ({ first: members[0], size: members.reduce((sum, each) => sum + each.Count, 0) }))
    .sort((a, b) => STATES.indexOf(a.first.State) - STATES.indexOf(b.first.State));
}

function reason({ first, size }, namespace, isCut) {
  const address = addressOf(first);
  const isPlaced = Boolean(first.AllocID || address);
  return h("li", { key: causeOf(first) },
    h("div", null, badge(first.State)),
    h("div.reason", null,
      h("div", null,
        h("h3", null, capital(first.Reason)),
        h("div.where", null,
          (size > 1 || !isPlaced) && h("span", null, isCut && "At least ", count(size, "instance"), isPlaced && ". This one is"),
          address && h("span.mono", null, address),
          first.NodeName && h("span", null, "on ", nodeLink(first)),
          first.AllocID && h("span", null, "in allocation ", allocationLink(first, namespace)),
          first.RetryTime > 0 && h("span", null, "(next try ", ago(first.RetryTime), ")"),
        ),
      ),
      first.Checks.filter((check) => ["bad", "warn"].includes(toneOf(check.Status))).map(checkResult),
      nextStep(first),
    ),
  );
}

function note(about, namespace) {
  return h("li", { key: `${about.Cause} ${about.JobID}` },
    h("div", null, badge("note", { tone: "neutral" })),
    h("div.reason", null,
      h("div", null,
        h("h3", null, about.Reason),
        about.JobID && h("div.where", null, "Job", h("a", { href: to.job(about.JobID, namespace) }, about.JobID)),
      ),
      nextStep(about),
    ),
  );
}
