// Builds addresses in which a name stays one name, whatever it holds.

/** A template tag that escapes what it is given: path`/v1/job/${id}/versions`. */
export function path(texts, ...names) {
  return texts.reduce((whole, text, index) => whole + encodeURIComponent(names[index - 1]) + text);
}

/** Leaves out what is null, undefined or "". */
export function withQuery(address, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  return given.length ? `${address}?${new URLSearchParams(given)}` : address;
}

export const to = {
  service: (name, namespace, query) => withQuery(path`/ui/services/${name}`, { namespace, ...query }),
  job: (id, namespace, query) => withQuery(path`/ui/jobs/${id}`, { namespace, ...query }),
  allocation: (id, namespace, query) => withQuery(path`/ui/allocations/${id}`, { namespace, ...query }),
  node: (id, query) => withQuery(path`/ui/nodes/${id}`, query),
};
