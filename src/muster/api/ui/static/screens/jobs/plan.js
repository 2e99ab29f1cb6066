// Asks what a job file would do, shows the answer, and submits exactly what was planned.

import { path } from "../../core/address.js";
import { ApiError, readText, send } from "../../core/api.js";
import { h } from "../../core/dom.js";
import { count, moment, number } from "../../core/format.js";
import { callout } from "../../parts/layout.js";
import { diffView } from "./diff.js";
import { parseExactly } from "./stored.js";
import { unplaced } from "./unplaced.js";

const EFFECTS = [
  ["Place", "to start", "good"],
  ["Canary", "as canaries", "busy"],
  ["DestructiveUpdate", "to replace", "warn"],
  ["InPlaceUpdate", "to update in place", "busy"],
  ["Migrate", "to move", "busy"],
  ["Stop", "to stop", "bad"],
  ["Ignore", "unchanged for now", "neutral"],
];

/** `namespace` is for a job that names none. If it `isBinding`, it wins over the job's, as -namespace does. */
export async function makePlan({ source, variables, namespace: given, isBinding }) {
  const body = { JobHCL: source, Variables: variables.trim() && variables };
  const job = parseExactly((await readText("PUT", "/v1/jobs/parse", { query: { namespace: given }, body })).text);
  // A job in JSON may spell its keys in any case.
  const field = (name) => Object.entries(job).find(([key, value]) => key.toLowerCase() === name && value)?.[1];
  const [id, named] = [field("id") ?? field("name"), field("namespace") ?? given];
  const namespace = isBinding ? given : named;
  if (!id) throw new ApiError(400, "The job has no name.");
  const options = { query: { namespace, explain: true }, body: { Job: job, Diff: true } };
  const answer = JSON.parse((await readText("PUT", path`/v1/job/${id}/plan`, options)).text);
  const format = source.trimStart().startsWith("{") ? "json" : "hcl2";
  const submission = { Source: source, Format: format, Variables: body.Variables };
  return { id, namespace, named, job, submission, answer, changes: diffView(answer.Diff) };
}

/** Resolves to the warnings that the plan did not have. */
export async function submit({ job, namespace, submission, answer }) {
  const body = { Job: job, Submission: submission, EnforceIndex: true, JobModifyIndex: answer.JobModifyIndex };
  try {
    const receipt = await send("PUT", "/v1/jobs", { namespace }, body);
    return warningsOf(receipt).filter((each) => !warningsOf(answer).includes(each));
  } catch (error) {
    if (!error.message.includes("Enforcing job modify index")) throw error;
    throw new ApiError(error.status, "The job has changed since this plan was made, so nothing was run. Plan it again.");
  }
}

export function planView({ id, namespace, answer, changes }) {
  const { DesiredTGUpdates: groups, PreemptedAllocs: preempted } = answer.Annotations;
  const verb = { Added: "Creates", Edited: "Updates", None: "Changes nothing in" }[answer.Diff.Type];
  return [
    h("p", null, `${verb} the job `, h("strong", null, h("bdi", null, id)), ` in namespace ${namespace}.`),
    answer.NextPeriodicLaunch && h("p", null, `Its next launch is on ${moment(Date.parse(answer.NextPeriodicLaunch) * 1e6)}.`),
    h("dl.effects", null, Object.entries(groups).map(effects)),
    unplaced(answer.Unplaced),
    preempted && callout("warn", preemptions(preempted)),
    answer.Warnings && callout("warn", h("strong", null, "Warnings"), h("ul.causes", null, warningsOf(answer).map((each) => h("li", null, each)))),
    answer.Diff.Type !== "None" && h("div.framed", null, changes),
  ];
}

function effects([group, counts]) {
  const words = (field, text) => (field === "Canary" ? count(counts[field], "canary", "canaries") : `${number(counts[field])} ${text}`);
  const shown = EFFECTS.filter(([field]) => counts[field] > 0);
  return h("div.inline", null,
    h("dt", null, group),
    shown.map(([field, text, tone]) => h("dd.badge", { class: tone }, words(field, text))),
    !shown.length && h("dd.muted", null, "nothing starts or stops"),
  );
}

function preemptions(allocations) {
  const jobs = [...new Set(allocations.map((each) => each.JobID))];
  return `To make room, it stops ${count(allocations.length, "allocation")} of lower priority, of: ${jobs.join(", ")}.`;
}

const warningsOf = ({ Warnings: text }) => (text ?? "").split("\n* ").slice(1).map((each) => each.trim());
