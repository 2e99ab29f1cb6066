import { h } from "../../core/dom.js";

/** A field for code, with the numbers of its lines, to which the parser's messages refer. */
export function editor({ label, value, onChange, ...props }) {
  let lines = 1;
  for (let at = value.indexOf("\n"); at >= 0; at = value.indexOf("\n", at + 1)) lines += 1;
  return h("div.editor", null,
    h("div.line-numbers", { "aria-hidden": true }, h("div", null, Array.from({ length: lines }, (_, index) => index + 1).join("\n"))),
    h("textarea", {
      "aria-label": label,
      wrap: "off",
      spellcheck: "false",
      autocapitalize: "off",
      autocomplete: "off",
      value,
      oninput: (event) => onChange(event.target.value),
      onscroll: ({ target }) => (target.previousSibling.firstChild.style.translate = `0 ${-target.scrollTop}px`),
      ...props,
    }),
  );
}
