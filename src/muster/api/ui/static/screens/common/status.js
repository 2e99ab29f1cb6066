import { badge, toneOf } from "../../parts/badge.js";

const TONES = new Map([
  ["complete", "neutral"],
  ["deploying", "busy"],
  ["draining", "busy"],
  ["stopping", "busy"],
]);

/** That of a job, an allocation, a task or a node. In a list, only what needs attention gets a pill. */
export function status(word, { inList = false, label } = {}) {
  const tone = TONES.get(word) ?? toneOf(word);
  return badge(word, { tone, label, plain: inList && ["good", "neutral"].includes(tone) });
}
