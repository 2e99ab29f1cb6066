// One box that finds services, jobs, nodes and allocations.

import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { memo } from "../core/memo.js";
import { redraw } from "../core/redraw.js";
import { navigate } from "../core/router.js";
import { badge } from "../parts/badge.js";
import { hasDialog, openDialog } from "../parts/dialog.js";
import { icon } from "../parts/icon.js";
import { LISTS, allocationEntry, allocationQuery, best } from "./search-index.js";

export function listenForSearchKeys() {
  addEventListener("keydown", (event) => {
    const hasCommand = event.ctrlKey || event.metaKey;
    const isTyping = event.target.matches?.("input, textarea, select");
    if (hasDialog() || !(hasCommand ? event.key === "k" : event.key === "/" && !isTyping)) return;
    event.preventDefault();
    openSearch();
  });
}

export function searchButton() {
  return h("button.button.search-button", { "aria-label": "Search", "aria-keyshortcuts": "/ Control+K", onclick: openSearch },
    icon("search"),
    h("span", null, "Search"),
    h("kbd", null, "/"),
  );
}

async function openSearch() {
  const closed = new AbortController();
  await openDialog({ label: "Search", kind: "palette" }, palette(closed.signal));
  closed.abort();
}

function palette(signal) {
  const lists = LISTS.map(() => []);
  let [text, chosenHref, allocations, waiting, failure] = ["", null, [], 0, ""];
  let lastKey = new AbortController();
  const found = memo((wanted, ...all) => best(wanted, all));
  const results = () => found(text.trim().toLowerCase(), ...lists, allocations);
  const chosen = () => Math.max(results().findIndex((each) => each.href === chosenHref), 0);

  async function fetchInto(keep, address, query, options) {
    waiting += 1;
    try {
      keep(await get(address, query, options));
    } catch (error) {
      // What a token may not list is simply not found.
      if (error.name !== "AbortError" && error.status !== 403) failure = error.message;
    }
    waiting -= 1;
    redraw();
  }

  LISTS.forEach(([address, toEntry], index) =>
    fetchInto((rows) => (lists[index] = rows.map(toEntry)), address, { namespace: "*" }, { signal }),
  );

  function oninput(event) {
    [text, chosenHref] = [event.target.value, null];
    lastKey.abort();
    lastKey = new AbortController();
    const query = allocationQuery(text.trim().toLowerCase());
    const keep = (rows) => (allocations = rows.map(allocationEntry));
    if (query) fetchInto(keep, "/v1/allocations", query, { signal: lastKey.signal });
  }

  function onkeydown(event, go) {
    const [all, step] = [results(), { ArrowDown: 1, ArrowUp: -1 }[event.key]];
    if (!all.length || event.isComposing || !(step || event.key === "Enter")) return;
    event.preventDefault();
    if (!step) return go(all[chosen()]);
    const next = (chosen() + step + all.length) % all.length;
    chosenHref = all[next].href;
    document.getElementById(`found-${next}`)?.scrollIntoView({ block: "nearest" });
  }

  return (close) => {
    const all = results();
    function go({ href }) {
      close();
      navigate(href);
    }
    const option = (each, index) =>
      h("li",
        {
          key: each.href,
          id: `found-${index}`,
          role: "option",
          "aria-selected": index === chosen(),
          onclick: () => go(each),
          onmousemove: () => (chosenHref = each.href),
        },
        icon(each.kind),
        h("bdi.found-name", null, each.name),
        h("span.found-note", null, `${each.kind.slice(0, -1)} · ${each.note}`),
        badge(each.state, { plain: true }),
      );
    return [
      h("div.palette-box", null,
        icon("search"),
        h("input", {
          role: "combobox",
          "aria-label": "Search",
          "aria-controls": "found",
          "aria-expanded": all.length > 0,
          "aria-activedescendant": all.length ? `found-${chosen()}` : null,
          placeholder: "Service, job, node or allocation ID",
          autocomplete: "off",
          spellcheck: "false",
          autofocus: true,
          value: text,
          oninput,
          onkeydown: (event) => onkeydown(event, go),
        }),
        h("button.link", { "aria-label": "Close", onclick: () => close() }, h("kbd", null, "Esc")),
      ),
      h("ul", { id: "found", role: "listbox", "aria-label": "Results", tabindex: -1 }, all.map(option)),
      h("p.palette-note", { role: "status" }, failure || (!all.length && (waiting ? "Searching…" : "Nothing has that name or ID."))),
    ];
  };
}
