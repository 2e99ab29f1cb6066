// What can be done to a job. Each is confirmed first.

import { path } from "../../core/address.js";
import { send } from "../../core/api.js";
import { h } from "../../core/dom.js";
import { count } from "../../core/format.js";
import { session } from "../../core/session.js";
import { confirm } from "../../parts/dialog.js";
import { toast } from "../../parts/toast.js";
import { readDefinition, readSubmission } from "./stored.js";

const inFull = (id, namespace) => (session.namespaces.length > 1 ? `${id} in namespace ${namespace}` : id);

async function order(question, done) {
  if (await confirm({ ...question, body: h("p", null, question.body) })) toast(done);
}

export function stop(job) {
  const running = job.Groups.reduce((sum, group) => sum + group.Running + group.Pending, 0);
  const effect = job.Launch
    ? "It launches nothing more. What it has launched runs on."
    : `This stops ${count(running, "allocation")}, and takes their services out of the catalog.`;
  return order(
    {
      title: `Stop ${inFull(job.ID, job.Namespace)}?`,
      body: `${effect} The job is kept, and can be started again.`,
      action: "Stop job",
      danger: true,
      run: () => send("DELETE", path`/v1/job/${job.ID}`, { namespace: job.Namespace }),
    },
    `Stopped ${job.ID}`,
  );
}

export function start(job) {
  async function run() {
    const stored = await readDefinition(job.ID, job.Namespace, job.Version);
    await send("PUT", "/v1/jobs", { namespace: job.Namespace }, {
      Job: { ...stored.definition, Stop: false },
      Submission: await readSubmission(job.ID, job.Namespace, stored),
      EnforceIndex: true,
      JobModifyIndex: stored.index,
    });
  }
  const body = "It runs again as it was when it was stopped.";
  return order({ title: `Start ${inFull(job.ID, job.Namespace)}?`, body, action: "Start job", run }, `Started ${job.ID}`);
}

export function revert(job, version) {
  const body = { JobID: job.ID, JobVersion: version.Version, EnforcePriorVersion: job.Version };
  const effect = version.Stop ? "The job was stopped in that version, so this stops it." : "It rolls out like any update.";
  return order(
    {
      title: `Revert ${inFull(job.ID, job.Namespace)} to version ${version.Version}?`,
      body: `A copy of version ${version.Version} takes the place of version ${job.Version}. ${effect}`,
      action: "Revert job",
      danger: version.Stop,
      run: () => send("PUT", path`/v1/job/${job.ID}/revert`, { namespace: job.Namespace }, body),
    },
    `Reverted ${job.ID} to version ${version.Version}`,
  );
}

export function promote({ ID: id, JobID: jobId, JobVersion: version, Namespace: namespace }) {
  return order(
    {
      title: `Promote version ${version} of ${inFull(jobId, namespace)}?`,
      body: "Its canaries become ordinary allocations, and the rollout goes on to replace the rest.",
      action: "Promote canaries",
      run: () => send("PUT", path`/v1/deployment/promote/${id}`, { namespace }, { DeploymentID: id, All: true }),
    },
    `Promoted version ${version} of ${jobId}`,
  );
}
