// Turns a history into what a timeline draws. It knows nothing of the document.

import { keyOf } from "./instance.js";

/**
 * `lanes` has { key, instance, spans: [{ from, to, state, cause }] } for each instance.
 * `steps` has { time, counts } for each moment at which the number of instances in a state changed.
 */
export function replay({ Begins, Instances, Changes }) {
  const [lanes, counts, steps] = [new Map(), {}, []];
  function enter(instance, time, state, cause) {
    const key = keyOf(instance);
    if (!lanes.has(key)) lanes.set(key, { key, instance, spans: [] });
    const lane = lanes.get(key);
    const last = lane.spans.at(-1);
    if (last?.to === Infinity) {
      last.to = time;
      counts[last.state] -= 1;
    }
    if (state) {
      lane.spans.push({ from: time, to: Infinity, state, cause });
      counts[state] = (counts[state] ?? 0) + 1;
    }
    if (instance.Address) lane.instance = instance;
    if (steps.at(-1)?.time === time) steps.pop();
    steps.push({ time, counts: { ...counts } });
  }
  const start = Math.min(Begins, Changes[0]?.Time ?? Begins);
  for (const instance of Instances) enter(instance, start, instance.State, "");
  for (const change of Changes) enter(change, change.Time, change.To, change.Cause);
  return { begins: start, lanes: [...lanes.values()].filter((lane) => lane.spans.length), steps };
}

/** At most `most` of the lanes that reach past `start`: those in trouble, then those that changed last. */
export function notableLanes(lanes, start, most) {
  const shown = lanes.filter(({ spans }) => spans.at(-1).to > start);
  const isTroubled = ({ spans }) => spans.at(-1).to === Infinity && spans.at(-1).state !== "ready";
  const changedAt = ({ spans }) => (spans.at(-1).to === Infinity ? spans.at(-1).from : spans.at(-1).to);
  const ranked = shown.toSorted((a, b) => isTroubled(b) - isTroubled(a) || changedAt(b) - changedAt(a));
  const chosen = new Set(ranked.slice(0, most));
  return { lanes: shown.filter((lane) => chosen.has(lane)), total: shown.length };
}
