// What the search finds, and in which order.

import { to } from "../core/address.js";
import { shortId } from "../core/format.js";

const MOST_OF_A_KIND = 6;

const entry = (kind, name, id, note, state, href) => ({ kind, name, id, note, state, href });

export const LISTS = [
  ["/v1/muster/services", (s) => entry("services", s.Name, "", s.Namespace, s.Verdict, to.service(s.Name, s.Namespace))],
  ["/v1/jobs", (j) => entry("jobs", j.ID, "", j.Namespace, j.Status, to.job(j.ID, j.Namespace))],
  ["/v1/nodes", (n) => entry("nodes", n.Name, n.ID, n.Address, n.Status, to.node(n.ID))],
];

export const allocationEntry = (a) =>
  entry("allocations", shortId(a.ID), a.ID, a.Name, a.ClientStatus, to.allocation(a.ID, a.Namespace));

/** There may be too many allocations to fetch, so the agent finds them by the start of their id. */
export const allocationQuery = (text) =>
  /^[0-9a-f][0-9a-f-]{1,35}$/.test(text) ? { prefix: text, namespace: "*", per_page: MOST_OF_A_KIND } : null;

/** `lists` has the entries of each kind. An exact name comes first, then one that starts so, then any other. */
export function best(text, lists) {
  const words = text.split(/\s+/);
  function rank({ name, id, note }) {
    const lower = name.toLowerCase();
    if (lower === text) return 0;
    if (lower.startsWith(text) || (text.length > 1 && id.startsWith(text))) return 1;
    if (lower.includes(text)) return 2;
    return words.every((word) => `${lower} ${note.toLowerCase()}`.includes(word)) ? 3 : Infinity;
  }
  const byRank = (a, b) => a.rank - b.rank;
  const ranked = (entries) =>
    entries.map((each) => ({ ...each, rank: rank(each) })).filter((each) => each.rank < Infinity).sort(byRank);
  return lists.flatMap((entries) => ranked(entries).slice(0, MOST_OF_A_KIND)).sort(byRank);
}
