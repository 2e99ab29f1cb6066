import { h } from "../core/dom.js";

/** How full something is. `text` says so in words, as in "1.5 of 4 GiB". */
export function meter({ label, value, max, text, tone }) {
  const share = max > 0 ? Math.min(value / max, 1) : 0;
  const range = { "aria-valuemin": 0, "aria-valuemax": max, "aria-valuenow": Math.min(value, max) };
  return h("div.meter", { role: "meter", "aria-label": label, "aria-valuetext": text, ...range },
    h("span.bar", null,
      h("i", { class: tone ?? (share >= 0.9 ? "warn" : "accent"), style: { width: `${share * 100}%` } }),
    ),
    text && h("span.meter-text", null, text),
  );
}

/** The shares of a whole. `parts` is a list of [class, amount], and `label` says the same in words. */
export function stackedBar(parts, label) {
  return h("span.bar", { role: "img", "aria-label": label, title: label },
    parts.map(([tone, amount]) => amount > 0 && h("i", { class: tone, style: { "flex-grow": String(amount) } })),
  );
}
