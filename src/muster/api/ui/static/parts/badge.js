import { h } from "../core/dom.js";
import { capital } from "../core/format.js";
import { icon } from "./icon.js";

const WORDS = {
  good: "healthy ready running passing success successful complete eligible",
  warn: "degraded warning suspect blocked paused disconnected unknown ineligible",
  bad: "down failing failed failure critical lost missing",
  busy: "starting pending initializing queued",
};
const TONES = new Map(Object.entries(WORDS).flatMap(([tone, words]) => words.split(" ").map((w) => [w, tone])));
const SHAPES = new Map([["suspect", "unknown"], ["draining", "leaving"], ["missing", "missing"]]);

export const toneOf = (state) => TONES.get(state) ?? "neutral";

/** A state as a shape, a word and a colour. `plain` leaves out the pill, for rows that need no attention. */
export function badge(state, { tone = toneOf(state), label = capital(state), plain = false } = {}) {
  return h("span.badge", { class: plain ? `${tone} plain` : tone }, icon(SHAPES.get(state) ?? tone), label);
}

export function tags(texts, most = 12) {
  const rest = texts.slice(most);
  return h("span.tags", null,
    texts.slice(0, most).map((text) => h("span.tag", { title: text }, text)),
    rest.length > 0 && h("span.tag", { title: rest.join(", ") }, `+${rest.length}`),
  );
}
