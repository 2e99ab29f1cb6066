// A timeline as SVG: above, how many instances were in each state; below, a lane for each of a few.

import { h } from "../../core/dom.js";
import { capital, count, moment, number } from "../../core/format.js";
import { toneOf } from "../../parts/badge.js";
import { nameOf } from "./instance.js";
import { countsInWords } from "./states.js";

export const DRAWN_STATES = ["ready", "starting", "draining", "suspect", "failing"];

// Each state has a texture too, for those who cannot tell the colours apart.
const TEXTURES = {
  starting: "M3 0v6",
  draining: "M0 3h6",
  suspect: "M2 3h2",
  failing: "M-1 1l2-2M0 6l6-6M5 7l2-2",
};
const [TOP, COUNTS_HEIGHT, LANE_HEIGHT, BAR_HEIGHT, AXIS_HEIGHT] = [6, 44, 22, 12, 22];
const CHARACTER_WIDTH = 7;
const LEAST_WIDTH = 3; // A failure of one second must show in a day's picture.
const TICK_WIDTH = 110;
const TICK_SECONDS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21_600, 43_200, 86_400, 604_800];

export function picture({ steps, begins, lanes, start, end, width }) {
  const left = width < 560 ? 112 : 210;
  const x = (time) => left + ((Math.min(Math.max(time, start), end) - start) / (end - start)) * (width - left);
  const lanesTop = TOP + COUNTS_HEIGHT + 12;
  const bottom = lanesTop + lanes.length * LANE_HEIGHT;
  const now = countsInWords(steps.at(-1)?.counts ?? {}) || "no instances";
  const label = `The states of the instances since ${moment(start)}. At its end: ${now}.`;
  return h("svg", { width, height: bottom + AXIS_HEIGHT, role: "img", "aria-label": label },
    h("defs", null, Object.entries(TEXTURES).map(texture)),
    ticks(start, end, width - left).map(([time, text]) =>
      h("g.tick", { key: time },
        h("path", { d: `M${x(time)} ${TOP}V${bottom + 2}` }),
        x(time) < width - 26 && h("text", { x: x(time), y: bottom + 17, "text-anchor": "middle" }, text),
      ),
    ),
    counts(steps, x, left, width),
    lanes.map((each, index) => lane(each, lanesTop + index * LANE_HEIGHT, x, left, width)),
    x(begins) > left && unrecorded(left, x(begins), bottom),
  );
}

/** Or it would look like a time without instances. */
function unrecorded(from, to, bottom) {
  return h("g.unrecorded", null,
    h("rect", { x: from + 0.5, y: TOP, width: Math.max(to - from - LEAST_WIDTH, 0), height: bottom - TOP - 4, rx: 3 }),
    to - from > 90 && h("text", { x: (from + to) / 2, y: (TOP + bottom) / 2 + 2, "text-anchor": "middle" }, "Not recorded"),
  );
}

export function swatch(state) {
  return h("svg", { width: 14, height: 10, "aria-hidden": true }, h("rect", { width: 14, height: 10, rx: 2, ...paint(state) }));
}

function paint(state) {
  return { fill: state in TEXTURES ? `url(#texture-${state})` : "var(--good-fill)", "data-state": state };
}

function texture([state, d]) {
  return h("pattern", { id: `texture-${state}`, class: toneOf(state), width: 6, height: 6, patternUnits: "userSpaceOnUse" },
    h("rect", { width: 6, height: 6 }),
    h("path", { d }),
  );
}

function counts(steps, x, left, width) {
  // Of the steps within one pixel, the last stands for all.
  const columns = [...new Map(steps.map((step) => [Math.round(x(step.time)), step.counts]))];
  const upTo = (found, layer) => DRAWN_STATES.slice(0, layer + 1).reduce((sum, state) => sum + (found[state] ?? 0), 0);
  const most = Math.max(1, ...columns.map(([, found]) => upTo(found, DRAWN_STATES.length)));
  const floor = TOP + COUNTS_HEIGHT;
  const y = (found, layer) => (floor - (upTo(found, layer) / most) * COUNTS_HEIGHT).toFixed(1);
  const area = (state, layer) =>
    columns.map(([from, found], index) => {
      const to = columns[index + 1]?.[0] ?? width;
      return found[state] ? `M${from} ${y(found, layer)}H${to}V${y(found, layer - 1)}H${from}z` : "";
    }).join("");
  return h("g.counts", null,
    h("text.title", { x: 0, y: TOP + COUNTS_HEIGHT / 2 + 4 }, "All instances"),
    h("text", { x: left - 8, y: TOP + 8, "text-anchor": "end" }, number(most)),
    h("text", { x: left - 8, y: floor, "text-anchor": "end" }, "0"),
    h("rect.track", { x: left, y: TOP, width: width - left, height: COUNTS_HEIGHT }),
    DRAWN_STATES.map((state, layer) => h("path", { d: area(state, layer), ...paint(state) })),
  );
}

function lane({ key, instance, spans }, top, x, left, width) {
  const name = [nameOf(instance), left > 150 && instance.NodeName].filter(Boolean).join("  ");
  const room = Math.floor((left - 6) / CHARACTER_WIDTH);
  const y = top + (LANE_HEIGHT - BAR_HEIGHT) / 2;
  const bar = ({ from, size, state, first, merged }) =>
    h("rect", { x: Math.min(from, width - size), y, width: size, height: BAR_HEIGHT, ...paint(state) },
      h("title", null, `${capital(state)} from ${moment(first.from)}`, merged > 1 && ` (${count(merged, "time")})`, first.cause && `: ${first.cause}`),
    );
  return h("g.lane", { key, class: spans.at(-1).to < Infinity && "gone" },
    h("text", { x: 0, y: y + 10 }, name.length > room ? `${name.slice(0, room - 1)}…` : name),
    h("rect.track", { x: left, y, width: width - left, height: BAR_HEIGHT }),
    DRAWN_STATES.map((state) => bars(spans, state, x, left).map(bar)),
  );
}

/** Spans that would touch become one bar, so a lane that flaps has no more bars than there is room for. */
function bars(spans, state, x, left) {
  const found = [];
  for (const span of spans) {
    if (span.state !== state || x(span.to) <= left) continue;
    const [from, last] = [x(span.from), found.at(-1)];
    const to = Math.max(x(span.to), from + LEAST_WIDTH);
    if (last && from <= last.from + last.size) Object.assign(last, { size: to - last.from, merged: last.merged + 1 });
    else found.push({ from, size: to - from, state, first: span, merged: 1 });
  }
  return found;
}

/** A list of [time, text], at round times of the browser's zone. */
function ticks(start, end, width) {
  const least = (end - start) / 1e9 / Math.max(width / TICK_WIDTH, 2.5);
  const step = TICK_SECONDS.find((each) => each >= least) ?? Math.ceil(least / 604_800) * 604_800;
  const zone = new Date(end / 1e6).getTimezoneOffset() * 60;
  const found = [];
  for (let second = Math.ceil((start / 1e9 - zone) / step) * step + zone; second * 1e9 <= end; second += step) {
    const date = new Date(second * 1000);
    const time = date.toTimeString().slice(0, step < 60 ? 8 : 5);
    const isDay = step >= 86_400 || time === "00:00";
    found.push([second * 1e9, isDay ? date.toLocaleDateString(undefined, { month: "short", day: "numeric" }) : time]);
  }
  return found;
}
