import { to, withQuery } from "../../core/address.js";

/** The way to a job, or with `jobId` to something of that job's. Two namespaces may have jobs of one name. */
export function trailOf(namespace, jobId) {
  const lists = [["Jobs", "/ui/jobs"], [namespace, withQuery("/ui/jobs", { namespace })]];
  return jobId ? [...lists, [jobId, to.job(jobId, namespace)]] : lists;
}
