// A link cannot carry the token, so the page fetches a file and hands it to the browser.

import { request } from "../../core/api.js";
import { bytes } from "../../core/format.js";
import { redraw } from "../../core/redraw.js";
import { button } from "../../parts/controls.js";
import { toast } from "../../parts/toast.js";

const MOST_BYTES = 512 * 2 ** 20;
const KEPT_MS = 60_000;
let isBusy = false; // One at a time, since each holds a connection.

export function downloadButton(address, query, name) {
  return button("Download", { icon: "download", "aria-disabled": isBusy, onclick: () => isBusy || download(address, query, name) });
}

async function download(address, query, name) {
  isBusy = true;
  redraw();
  try {
    const reader = (await request("GET", address, { query, timeout: 0 })).body.getReader();
    const pieces = [];
    for (let size = 0, piece; !(piece = await reader.read()).done; pieces.push(piece.value)) {
      if ((size += piece.value.length) <= MOST_BYTES) continue;
      await reader.cancel();
      throw new Error(`the page takes at most ${bytes(MOST_BYTES)}. Use muster alloc fs, or muster alloc logs.`);
    }
    // With this type, no browser shows it as a page of this origin.
    const href = URL.createObjectURL(new Blob(pieces, { type: "application/octet-stream" }));
    Object.assign(document.createElement("a"), { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), KEPT_MS);
  } catch (error) {
    toast(`Cannot download ${name}: ${error.message}`, "bad");
  }
  isBusy = false;
}
