import { h } from "../../core/dom.js";

export function checkbox(label, checked, onChange) {
  return h("label.toggle", null, h("input", { type: "checkbox", checked, onchange: (event) => onChange(event.target.checked) }), label);
}
