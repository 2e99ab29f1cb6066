import { live } from "../../core/live.js";

/**
 * A place for one part of a screen at a time, such as a tab. Calling it with a new key ends the last part's
 * queries, and returns what `start` makes of a page of that part's own.
 */
export function slot(page) {
  let held = null;
  return (key, start) => {
    if (held?.key === key) return held.made;
    held?.closer.abort();
    const closer = new AbortController();
    const signal = AbortSignal.any([page.signal, closer.signal]);
    const part = { ...page, signal, live: (path, query, options) => live(path, query, { ...options, signal }) };
    held = { key, closer, made: start(part) };
    return held.made;
  };
}
