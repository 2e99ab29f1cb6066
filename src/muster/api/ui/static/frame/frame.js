// What surrounds every screen.

import { h } from "../core/dom.js";
import { current } from "../core/router.js";
import { session } from "../core/session.js";
import { button } from "../parts/controls.js";
import { dialogs } from "../parts/dialog.js";
import { empty, loading } from "../parts/states.js";
import { toasts } from "../parts/toast.js";
import { banner } from "./banner.js";
import { signInForm } from "./sign-in.js";
import { topBar } from "./top-bar.js";

export function frame() {
  const isSigningIn = session.isAsking || session.seesNothing;
  const content = isSigningIn ? signInForm() : screen();
  const title = [isSigningIn ? "Sign in" : current.page.title, "Muster"].filter(Boolean).join(" · ");
  if (document.title !== title) document.title = title;
  return [
    h("a.skip", { href: "#content", onclick: skip }, "Skip to the content"),
    h("div.top", null, topBar(), banner()),
    h("main.page", { key: `${current.key} ${isSigningIn}`, id: "content", tabindex: -1, oncreate: arrive }, content),
    dialogs(),
    toasts(),
  ];
}

function skip(event) {
  event.preventDefault();
  document.getElementById("content").focus();
}

/** The link that led here is gone, and the keyboard would otherwise start again from the top. */
function arrive(main) {
  if (current.key > 1 && document.activeElement === document.body) main.focus({ preventScroll: true });
}

function screen() {
  try {
    if (!current.failure) return current.view ? current.view() : loading();
  } catch (error) {
    current.failure = error;
    reportError(error);
  }
  if (current.failure === "unknown") {
    return empty({ icon: "missing", title: "There is no page at this address" }, button("All services", { href: "/ui/" }));
  }
  const text =
    current.failure === "unloaded"
      ? "Its files did not arrive. The agent is away, or has been upgraded since this tab was opened."
      : String(current.failure);
  const again = button("Load the page again", { kind: "primary", onclick: () => location.reload() });
  return empty({ icon: "warn", title: "This screen cannot be shown", text }, again);
}
