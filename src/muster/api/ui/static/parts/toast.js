import { apiEvents } from "../core/api.js";
import { h } from "../core/dom.js";
import { redraw } from "../core/redraw.js";
import { icon } from "./icon.js";

const SHOWN_MS = 5000;
const MOST = 4;
let shown = [];
let serial = 0;

apiEvents.addEventListener("token", () => (shown = [])); // They name what the last token saw.

/** A "bad" or "warn" one stays until it is dismissed. */
export function toast(text, tone = "good") {
  const key = serial++;
  shown = [...shown, { key, text, tone }].slice(-MOST);
  if (tone !== "bad" && tone !== "warn") setTimeout(dismiss, SHOWN_MS, key);
  redraw();
}

function dismiss(key) {
  shown = shown.filter((each) => each.key !== key);
  redraw();
}

export function toasts() {
  return h("div.toasts", { role: "status" },
    shown.map(({ key, text, tone }) =>
      h("div.toast", { key, class: tone },
        icon(tone),
        h("span", null, text),
        h("button.button.quiet.square", { "aria-label": "Dismiss", onclick: () => dismiss(key) }, icon("close")),
      ),
    ),
  );
}
