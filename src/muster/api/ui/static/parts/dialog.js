// One modal dialog at a time. The browser keeps the focus inside it, and gives it back afterwards.

import { h } from "../core/dom.js";
import { drawNow, redraw } from "../core/redraw.js";
import { current } from "../core/router.js";
import { button } from "./controls.js";
import { callout } from "./layout.js";
import { toast } from "./toast.js";

let shown = null;
let serial = 0;

export const hasDialog = () => shown !== null;

/** `view` is given a function that closes the dialog. Resolves to what that is called with. */
export function openDialog({ label, kind }, view) {
  shown?.close();
  return new Promise((resolve) => {
    const dialog = { key: serial++, label, kind, view, element: null, close };
    const { signal } = current.page;
    const leave = () => close();
    function close(result) {
      signal.removeEventListener("abort", leave);
      dialog.element?.close();
      if (shown === dialog) shown = null;
      resolve(result);
      redraw();
    }
    signal.addEventListener("abort", leave);
    shown = dialog;
    drawNow();
  });
}

/**
 * Asks before `run` is called, and shows its error in place. `body` may be a function, if it has fields.
 * Resolves to whether `run` succeeded, even if the dialog was closed meanwhile: that takes no order back.
 */
export async function confirm({ title, body, action, danger = false, run }) {
  let [isBusy, failure, attempt] = [false, "", null];
  async function runAndClose(close) {
    [isBusy, failure] = [true, ""];
    try {
      await run();
      close();
    } catch (error) {
      [isBusy, failure] = [false, error.message];
    }
  }
  function submit(event, close) {
    event.preventDefault();
    return isBusy || (attempt = runAndClose(close));
  }
  const view = (close) =>
    h("form.stack", { onsubmit: (event) => submit(event, close) },
      h("h2", null, title),
      h("div.stack", null, typeof body === "function" ? body() : body),
      failure && h("div", { role: "alert" }, callout("bad", failure)),
      h("div.actions", null,
        button(isBusy ? "Close" : "Cancel", { onclick: () => close(), autofocus: danger }),
        button(action, { type: "submit", kind: danger ? "danger" : "primary", "aria-disabled": isBusy }),
      ),
    );
  await openDialog({ label: title }, view);
  if (!isBusy) return false;
  await attempt;
  if (failure) toast(`${action} failed: ${failure}`, "bad");
  return !failure;
}

export function dialogs() {
  if (!shown) return null;
  const dialog = shown;
  return h("dialog",
    {
      key: dialog.key,
      class: dialog.kind,
      "aria-label": dialog.label,
      oncreate: (element) => (dialog.element = element).showModal(),
      onclose: () => dialog.close(),
      onmousedown: (event) => event.target === dialog.element && dialog.close(),
    },
    h("div.dialog-body", null, dialog.view(dialog.close)),
  );
}
