// A job as the cluster keeps it, in a form that can be sent back.

import { path } from "../../core/address.js";
import { ApiError, get, readText } from "../../core/api.js";

// The cluster sets these.
const KEPT_BY_CLUSTER = [
  "Status", "StatusDescription", "Stable", "Version", "SubmitTime", "CreateIndex", "ModifyIndex", "JobModifyIndex",
];

/** A job's integers have 64 bits, so where the browser can, those that a number would round keep their digits. */
export function parseExactly(text) {
  const isRounded = (value) => Number.isInteger(value) && !Number.isSafeInteger(value);
  return JSON.parse(text, (_, value, context) => (context && isRounded(value) ? JSON.rawJSON(context.source) : value));
}

/** The latest version, unless a number is given. */
export async function readDefinition(id, namespace, number) {
  const { text } = await readText("GET", path`/v1/job/${id}/versions`, { query: { namespace } });
  const { Versions: versions } = parseExactly(text);
  const job = versions.find((each) => each.Version === (number ?? each.Version));
  if (!job) throw new ApiError(404, `Version ${number} of this job is no longer kept.`);
  // Stopping makes a version without a source, and so does a revert to that version.
  const running = (each) => JSON.stringify({ ...definitionOf(each), Stop: false });
  const isAlike = (each) => each === job || (job.Stop && each.Version < job.Version && running(each) === running(job));
  const alike = versions.filter(isAlike).map((each) => each.Version);
  return { definition: definitionOf(job), version: job.Version, index: job.JobModifyIndex, alike };
}

const definitionOf = (job) => Object.fromEntries(Object.entries(job).filter(([name]) => !KEPT_BY_CLUSTER.includes(name)));

/** The text that it was made from, or null. */
export async function readSubmission(id, namespace, { alike }) {
  for (const number of alike) {
    try {
      return await get(path`/v1/job/${id}/submission`, { namespace, version: number });
    } catch (error) {
      if (error.status !== 404) throw error;
    }
  }
  return null;
}

/** Its source and its variables, or else its JSON. */
export async function readJobText(id, namespace, number) {
  const stored = await readDefinition(id, namespace, number);
  const submission = await readSubmission(id, namespace, stored);
  const source = submission?.Source ?? JSON.stringify({ Job: stored.definition }, withoutNulls, 2);
  return { ...stored, isOriginal: Boolean(submission), source, variables: submission ? variablesOf(submission) : "" };
}

const withoutNulls = (_, value) => value ?? undefined;

/** A -var flag wins over a file. Its value is text, unless it is a list or a map. */
function variablesOf({ Variables: file, VariableFlags: flags }) {
  const quoted = (text) => JSON.stringify(text).replace(/([$%])\{/g, "$1$1{");
  const lines = Object.entries(flags ?? {}).map(([name, value]) => `${name} = ${/^\s*[[{]/.test(value) ? value : quoted(value)}`);
  const isOverridden = (line) => Object.hasOwn(flags ?? {}, /^([\w-]+)\s*=/.exec(line)?.[1] ?? "");
  return [...file.split("\n").filter((line) => !isOverridden(line)), ...lines].join("\n").trim();
}
