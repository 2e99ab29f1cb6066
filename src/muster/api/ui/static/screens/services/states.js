// The order in which verdicts and states are shown, and a service's instances as counts.

import { h } from "../../core/dom.js";
import { number } from "../../core/format.js";
import { toneOf } from "../../parts/badge.js";
import { stackedBar } from "../../parts/meter.js";

/** The most troubled first. */
export const VERDICTS = ["down", "degraded", "starting", "absent", "healthy"];
export const STATES = ["failing", "suspect", "missing", "starting", "draining", "ready"];

export const countsInWords = (counts) =>
  STATES.toReversed().filter((state) => counts[state]).map((state) => `${number(counts[state])} ${state}`).join(", ");

export function readiness(counts) {
  const total = STATES.reduce((sum, state) => sum + (counts[state] ?? 0), 0);
  const parts = STATES.toReversed().map((state) => [`${toneOf(state)} ${state}`, counts[state]]);
  return h("span.readiness", null,
    h("span.number", null, number(counts.ready ?? 0), h("span.muted", null, `/${number(total)}`)),
    stackedBar(parts, countsInWords(counts) || "no instances"),
  );
}
