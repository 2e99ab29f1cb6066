import { h } from "../core/dom.js";
import { moment, relative } from "../core/format.js";

/** "3m ago", with the exact time on hover. Takes Unix nanoseconds or an RFC 3339 text. */
export function ago(when) {
  const time = typeof when === "string" ? Date.parse(when) * 1e6 : when;
  if (!(time > 0)) return null;
  return h("time", { datetime: new Date(time / 1e6).toISOString(), title: moment(time) }, relative(time));
}
