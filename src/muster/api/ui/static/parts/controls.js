import { h } from "../core/dom.js";
import { number } from "../core/format.js";
import { icon } from "./icon.js";
import { toast } from "./toast.js";

/** `kind` is "primary", "danger" or "quiet". With `href` it is a link. */
export function button(label, { kind, icon: shape, ...props } = {}) {
  const common = { class: kind, ...props };
  const content = [shape && icon(shape), label];
  return props.href ? h("a.button", common, content) : h("button.button", { type: "button", ...common }, content);
}

export function iconButton(shape, label, onclick) {
  return h("button.button.quiet.square", { type: "button", "aria-label": label, title: label, onclick }, icon(shape));
}

export function filterBox(label, value, onChange) {
  return h("label.filter-box", null,
    icon("search"),
    h("input", {
      type: "search",
      "aria-label": label,
      placeholder: label,
      autocomplete: "off",
      spellcheck: "false",
      value,
      oninput: (event) => onChange(event.target.value),
    }),
  );
}

/** One of a few. `choices` is a list of [value, label, count], and the count may be left out. */
export function segments(label, choices, chosen, onChange) {
  return h("div.segments", { role: "group", "aria-label": label },
    choices.map(([value, text, count]) =>
      h("button", { key: value, type: "button", "aria-pressed": value === chosen, onclick: () => onChange(value) },
        text,
        count != null && [" ", h("span.count", null, number(count))],
      ),
    ),
  );
}

export function command(text) {
  // A line may break between words, but not at the dash of a flag.
  const words = text.split(/( +)/).map((word, index) => (index % 2 ? word : h("span", null, word)));
  return h("div.command", null, h("code", null, words), iconButton("copy", "Copy the command", copy));
}

async function copy({ currentTarget }) {
  const code = currentTarget.previousSibling;
  try {
    await navigator.clipboard.writeText(code.textContent);
    toast("Copied");
  } catch {
    // A page that came over plain HTTP has no clipboard.
    getSelection().selectAllChildren(code);
    toast(document.execCommand("copy") ? "Copied" : "The command is selected, and ready to be copied");
  }
}
