// A task's output, as it is written.

import { path } from "../../core/address.js";
import { h } from "../../core/dom.js";
import { badge } from "../../parts/badge.js";
import { button, segments } from "../../parts/controls.js";
import { card } from "../../parts/layout.js";
import { empty, failure } from "../../parts/states.js";
import { checkbox } from "../common/checkbox.js";
import { slot } from "../common/slot.js";
import { downloadButton } from "./download.js";
import { LogReader } from "./log-reader.js";
import { hasEnded, tasksOf } from "./tasks.js";

const STREAMS = [["stdout", "stdout"], ["stderr", "stderr"]];
const NEAR_THE_END_PX = 24;

export function logs(page) {
  const chosen = slot(page);
  const settings = { follows: true, wraps: true };
  const toggle = (label, name) => checkbox(label, settings[name], (checked) => (settings[name] = checked));
  return (allocation) => {
    const tasks = tasksOf(allocation);
    const task = tasks.find((each) => each.Name === page.parameter("task")) ?? tasks[0];
    const type = page.parameter("stream") === "stderr" ? "stderr" : "stdout";
    const isGrowing = task.State !== "dead" && !hasEnded(allocation);
    const whole = { task: task.Name, type, plain: true, origin: "start" };
    return [
      h("div.toolbar", null,
        h("div.inline", null,
          tasks.length > 1 && h("select", { "aria-label": "Task", value: task.Name, onchange: (event) => page.setParameters({ task: event.target.value }) },
            tasks.map(({ Name: name }) => h("option", { key: name, value: name }, name)),
          ),
          segments("Stream", STREAMS, type, (stream) => page.setParameters({ stream })),
        ),
        h("div.inline", null,
          toggle("Follow", "follows"),
          toggle("Wrap", "wraps"),
          downloadButton(path`/v1/client/fs/logs/${page.id}`, whole, `${task.Name}.${type}.log`),
        ),
      ),
      card({ key: `${type} ${task.Name}`, flush: true },
        task.StartedAt
          ? chosen(`${type} ${task.Name}`, (part) => log(part, task.Name, type))(isGrowing, settings)
          : chosen("", () => empty({ icon: "busy", title: "This task has not started", text: "Its events say what it waits for." })),
      ),
    ];
  };
}

function log(page, task, type) {
  const reader = new LogReader(page.id, task, type);
  const reading = slot(page);
  const drawn = new Map(); // Block to element. Those that stay are not touched, so a selection survives.
  let [isAtEnd, lastTop] = [true, 0];

  function sync(lines) {
    const kept = new Set(reader.text.blocks);
    for (const [block, element] of drawn) {
      if (kept.has(block) && element.parentNode === lines) continue;
      element.remove();
      drawn.delete(block);
    }
    for (const block of kept) {
      if (drawn.has(block)) continue;
      const element = Object.assign(document.createElement("div"), { textContent: block.text });
      if (block.isNote) element.className = "log-note";
      drawn.set(block, lines.appendChild(element));
    }
  }

  // Only a move upwards lets go of the end, since new lines also put it out of sight.
  function onscroll({ target }) {
    const isNear = target.scrollHeight - target.scrollTop - target.clientHeight < NEAR_THE_END_PX;
    isAtEnd = isNear || (isAtEnd && target.scrollTop >= lastTop);
    lastTop = target.scrollTop;
  }

  function stayAtEnd(element) {
    onscroll({ target: element });
    if (isAtEnd) element.scrollTop = element.scrollHeight;
    lastTop = element.scrollTop;
  }

  return (isGrowing, { follows, wraps }) => {
    const isPaused = !follows && reader.hasAnswered;
    reading(`${isGrowing} ${isPaused}`, (part) => isPaused || reader.run(part.signal, isGrowing));
    const { text, error } = reader;
    if (error && (error.status === 403 || !reader.hasAnswered)) return failure(error, "this log");
    const state = isPaused ? badge("paused", { plain: true })
      : error ? [badge("disconnected", { label: "Reconnecting", plain: true }), error.message]
      : isGrowing ? badge("running", { label: "Live", plain: true })
      : badge("ended", { label: "The task has ended", plain: true });
    // The browser keeps a line in place as older ones go, which at the end would look like a move upwards.
    const anchoring = isAtEnd ? "none" : "auto";
    return [
      h("div.log", { class: wraps && "wraps", style: { "overflow-anchor": anchoring }, tabindex: 0, role: "log", "aria-live": "off", "aria-label": `${type} of ${task}`, onscroll, onupdate: stayAtEnd },
        text.isCut && h("div.log-note", null, "Earlier output is in the download."),
        h("div.log-lines", { unmanaged: true, onupdate: sync }),
        h("div.log-lines", null, text.lastLine),
        reader.hasAnswered && !text.blocks.length && !text.lastLine && h("div.log-note", null, `Nothing has been written to ${type}.`),
      ),
      h("div.log-state", null,
        h("span.inline.muted.small", { role: "status" }, state),
        !isAtEnd && button("Go to the end", { kind: "quiet", onclick: () => ([isAtEnd, lastTop] = [true, 0]) }),
      ),
    ];
  };
}
