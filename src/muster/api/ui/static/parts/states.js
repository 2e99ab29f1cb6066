// What stands in for content that is empty, not here yet, refused or broken.

import { h } from "../core/dom.js";
import { capital } from "../core/format.js";
import { askForToken, session } from "../core/session.js";
import { button } from "./controls.js";
import { icon } from "./icon.js";

export function empty({ icon: shape = "neutral", title, text }, ...more) {
  return h("div.empty", null, icon(shape), h("h2", null, title), text && h("p", null, text), more);
}

export function loading() {
  return h("div.loading", { role: "status", "aria-label": "Loading" }, h("i"), h("i"), h("i"));
}

/** `what` names the thing, as in "this job". */
export function failure(error, what = "this") {
  const text = capital(error.message);
  if (error.status === 403) {
    const title = session.hasToken ? `Your token may not see ${what}` : `Sign in to see ${what}`;
    const label = session.hasToken ? "Use another token" : "Sign in";
    return empty({ icon: "lock", title, text }, button(label, { onclick: () => askForToken() }));
  }
  if (error.status === 404) return empty({ icon: "missing", title: `Cannot find ${what}`, text });
  return empty({ icon: "warn", title: `Cannot load ${what}`, text }, error.status !== 400 && h("p", null, "The page keeps trying."));
}

/** Calls `view` with a live query's data, once there is any. */
export function loaded(query, what, view) {
  if (query.data !== undefined) return view(query.data);
  return query.error ? failure(query.error, what) : loading();
}
