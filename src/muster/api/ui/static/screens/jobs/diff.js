// Draws the difference between two versions of a job.

import { h } from "../../core/dom.js";
import { count } from "../../core/format.js";
import { spelledOut } from "../common/plain-text.js";

const MOST_LINES = 1500;
const CONTEXT_LINES = 2;
const MARKS = { Added: "+", Deleted: "−", Edited: "", None: "" };
const IDENTIFYING = ["Name", "Label", "DestPath"];
const DURATION_FIELD = /(Interval|Timeout|Deadline|Delay|HealthyTime|Stagger|Splay|Grace|TTL|LostAfter)$/;
const DURATION_UNITS = [["h", 3600e9], ["m", 60e9], ["s", 1e9], ["ms", 1e6]];

export function diffView(diff) {
  const lines = [...jobLines(diff)];
  if (!lines.length) return h("p.card-note", null, "The job is the same.");
  return h("div.diff", { role: "group", "aria-label": "Changes" },
    lines.slice(0, MOST_LINES).map(({ type, depth, content, notes }) =>
      h("div", { class: type.toLowerCase(), style: { "--depth": String(depth) } },
        h("span.diff-mark", null, MARKS[type]),
        h("span", null, content, notes?.map((note) => [" ", h("span.diff-note", null, note)])),
      ),
    ),
    lines.length > MOST_LINES && h("p.card-note", null, `And ${count(lines.length - MOST_LINES, "more line")}.`),
  );
}

const line = (type, depth, content, notes) => ({ type, depth, content, notes });
const changed = (entries) => (entries ?? []).filter((entry) => entry.Type !== "None");

/** Of a new job only the outline is drawn, since all of it is in the editor. */
function* jobLines(job) {
  const isDetailed = job.Type === "Edited";
  if (isDetailed) yield* members(job, 0);
  for (const group of changed(job.TaskGroups)) {
    yield line(group.Type, 0, h("strong", null, `group "${group.Name}"`));
    if (isDetailed && group.Type !== "Deleted") yield* members(group, 1);
    for (const task of changed(group.Tasks)) {
      yield line(task.Type, 1, h("strong", null, `task "${task.Name}"`), task.Annotations);
      if (isDetailed && task.Type !== "Deleted") yield* members(task, 2);
    }
  }
}

function* members(parent, depth, isDriversOwn = false) {
  for (const field of parent.Fields ?? []) {
    if (field.Type === "None" && !IDENTIFYING.includes(field.Name)) continue;
    const isDuration = !isDriversOwn && DURATION_FIELD.test(field.Name);
    yield* fieldLines(field, depth, isDuration ? exactDuration : quoted);
  }
  for (const block of changed(parent.Objects)) {
    yield line(block.Type, depth, block.Name);
    yield* members(block, depth + 1, isDriversOwn || block.Name === "Config");
  }
}

function* fieldLines({ Type: type, Name: name, Old: before, New: after, Annotations: notes }, depth, show) {
  if (before.includes("\n") || after.includes("\n")) {
    yield line(type, depth, `${name}:`, notes);
    yield* textLines(before ? before.split("\n") : [], after ? after.split("\n") : [], depth + 1);
  } else if (type === "Edited") {
    yield line(type, depth, [`${name}: `, h("del", null, show(before)), " → ", h("ins", null, show(after))], notes);
  } else {
    yield line(type, depth, `${name}: ${show(type === "Deleted" ? before : after)}`, notes);
  }
}

/** The lines from the first that differs to the last, as they were and as they are. */
function* textLines(before, after, depth) {
  const shortest = Math.min(before.length, after.length);
  let [head, tail] = [0, 0];
  while (head < shortest && before[head] === after[head]) head += 1;
  while (head + tail < shortest && before.at(-1 - tail) === after.at(-1 - tail)) tail += 1;
  const runs = [
    ["None", before.slice(Math.max(head - CONTEXT_LINES, 0), head)],
    ["Deleted", before.slice(head, before.length - tail)],
    ["Added", after.slice(head, after.length - tail)],
    ["None", after.slice(after.length - tail).slice(0, CONTEXT_LINES)],
  ];
  for (const [type, texts] of runs) for (const text of texts) yield line(type, depth, spelledOut(text));
}

const quoted = (text) => (/^(-?\d+|true|false)$/.test(text) ? text : `"${spelledOut(text)}"`);

function exactDuration(text) {
  const unit = /^[1-9]\d*$/.test(text) && DURATION_UNITS.find(([, size]) => Number(text) % size === 0);
  return unit ? `${Number(text) / unit[1]}${unit[0]}` : quoted(text);
}
