import { h } from "../../core/dom.js";

/** Follows a row's name where the namespace has no room for a column. */
export function namespaceOnAPhone({ Namespace: namespace }) {
  return namespace !== "default" && h("span.narrow.muted.small", null, ` ${namespace}`);
}
