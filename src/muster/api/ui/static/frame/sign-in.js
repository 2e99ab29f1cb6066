// It stands in for the screen and leaves the address alone, so a deep link goes on where it led.

import { h } from "../core/dom.js";
import { session, signIn } from "../core/session.js";
import { button } from "../parts/controls.js";
import { callout } from "../parts/layout.js";
import { MARK } from "./top-bar.js";

let failure = "";

export function signInForm() {
  return h("form.card.stack.sign-in", { onsubmit: submit, oncreate: begin },
    h("img", { src: MARK, alt: "", width: 40, height: 40 }),
    h("div", null, h("h1", null, "Sign in to Muster"), h("p.muted", null, "This cluster shows what your token may see.")),
    h("div", { role: "alert" }, failure ? callout("bad", failure) : session.notice && callout("warn", session.notice)),
    h("label.field", null,
      "Token",
      // It has no name, so no form could ever put it into an address.
      h("input", { type: "password", required: true, autocomplete: "off", placeholder: "Secret ID" }),
    ),
    button("Sign in", { type: "submit", kind: "primary" }),
    !session.seesNothing && button("Not now", { kind: "quiet", onclick: () => (session.askedAt = "") }),
    h("p.muted.small", null,
      "The token stays in this browser until you sign out. A new cluster gets its first from ",
      h("code", null, "muster acl bootstrap"),
      ".",
    ),
  );
}

function begin(form) {
  failure = "";
  form.querySelector("input").focus();
}

async function submit(event) {
  event.preventDefault();
  failure = "";
  try {
    await signIn(event.target.querySelector("input").value.trim());
  } catch (error) {
    failure = error.message;
  }
}
