// An allocation's folder. A file is only ever shown as text.

import { path } from "../../core/address.js";
import { request } from "../../core/api.js";
import { h } from "../../core/dom.js";
import { bytes, capital } from "../../core/format.js";
import { memo } from "../../core/memo.js";
import { segments } from "../../parts/controls.js";
import { icon } from "../../parts/icon.js";
import { callout, card } from "../../parts/layout.js";
import { empty, failure, loaded, loading } from "../../parts/states.js";
import { table } from "../../parts/table.js";
import { ago } from "../../parts/time.js";
import { once } from "../common/once.js";
import { spelledOut } from "../common/plain-text.js";
import { slot } from "../common/slot.js";
import { downloadButton } from "./download.js";

const SHOWN_BYTES = 256 * 1024;
const REFRESH = { every: 3000 };
const ENDS = [["", "Start"], ["end", "End"]];

export function files(page) {
  const opened = slot(page);
  return () => {
    const names = page.parameter("path").split("/").filter(Boolean);
    return opened(names.join("/"), (part) => entry(part, names))();
  };
}

function entry(page, names) {
  const query = { path: `/${names.join("/")}` };
  const details = page.live(path`/v1/client/fs/stat/${page.id}`, query, REFRESH);
  const content = slot(page);
  const addressOf = (parts) => page.address({ path: parts.join("/"), part: "" });
  const step = (label, depth) =>
    depth === names.length ? h("strong", null, h("bdi", null, label)) : [h("a", { href: addressOf(names.slice(0, depth)) }, label), icon("right")];
  return () => {
    const { data: file, error } = details;
    const isFile = file && !file.IsDir;
    return [
      h("div.toolbar.file-bar", null,
        h("nav.trail", { "aria-label": "Path" }, ["Allocation", ...names].map(step)),
        isFile && h("div.inline", null,
          h("span.muted", null, bytes(file.Size)),
          downloadButton(path`/v1/client/fs/cat/${page.id}`, query, file.Name),
        ),
      ),
      file && error && h("div", { role: "status" }, callout("warn", h("strong", null, "This is not current. "), capital(error.message))),
      card({ flush: true },
        file ? content(isFile, (part) => (isFile ? text(part, query) : folder(part, query, (name) => addressOf([...names, name]))))(file)
          : error ? refusal(error) : loading(),
      ),
    ];
  };
}

/** Secrets are refused whatever the token, so asking for another would mislead. */
function refusal(error) {
  const isTokens = error.status !== 403 || error.message.includes("Permission denied");
  return isTokens ? failure(error, "these files") : empty({ icon: "lock", title: "This cannot be read through the API", text: error.message });
}

function folder(page, query, addressOf) {
  const listing = page.live(path`/v1/client/fs/ls/${page.id}`, query, REFRESH);
  const sorted = memo((entries) => entries.toSorted((one, other) => other.IsDir - one.IsDir));
  const href = (file) => addressOf(file.Name);
  const columns = [
    { title: "Name", cell: (file) => h("a.name.file", { href: href(file) }, icon(file.IsDir ? "folder" : "file"), file.Name) },
    { title: "Mode", width: "128px", class: "wide muted", cell: (file) => h("span.mono", null, file.FileMode) },
    { title: "Size", width: "96px", class: "muted number", cell: (file) => !file.IsDir && bytes(file.Size) },
    { title: "Changed", width: "112px", class: "wide muted number", cell: (file) => ago(file.ModTime) },
  ];
  return () =>
    loaded(listing, "this folder", (entries) =>
      entries.length
        ? table({ label: "Files", columns, rows: sorted(entries), key: (file) => file.Name, href })
        : empty({ icon: "folder", title: "This folder is empty" }),
    );
}

function text(page, query) {
  const reading = slot(page);
  let last;

  async function read(offset, signal) {
    const response = await request("GET", path`/v1/client/fs/readat/${page.id}`, { query: { ...query, offset, limit: SHOWN_BYTES }, signal });
    // The limit may cut a character at either end.
    const decoded = new TextDecoder().decode(await response.arrayBuffer(), { stream: true });
    return spelledOut(offset ? decoded.replace(/^\ufffd+/, "") : decoded);
  }

  return (file) => {
    if (!file.ContentType?.startsWith("text/")) return empty({ icon: "file", title: "This is not a text file" });
    if (!file.Size) return empty({ icon: "file", title: "This file is empty" });
    const end = page.parameter("part") === "end" ? "end" : "";
    const offset = end ? Math.max(file.Size - SHOWN_BYTES, 0) : 0;
    const result = reading(`${offset} ${file.Size} ${file.ModTime}`, (part) => once(part, () => read(offset, part.signal)));
    last = result.error ? undefined : (result.data ?? last);
    return [
      file.Size > SHOWN_BYTES && h("div.toolbar.card-bar", null,
        h("span.muted", null, `Only the ${end ? "last" : "first"} ${bytes(SHOWN_BYTES)} are shown.`),
        segments("Part of the file", ENDS, end, (part) => page.setParameters({ part })),
      ),
      loaded({ data: last, error: result.error }, "this file", (shown) => h("pre.code", { tabindex: 0, "aria-label": "The file's text" }, shown)),
    ];
  };
}
