// A table whose rows are all of one height. Of a long one, only the rows in sight are in the document.

import { h } from "../core/dom.js";
import { redraw } from "../core/redraw.js";
import { navigate } from "../core/router.js";

const MOST_DRAWN_WHOLE = 80;
const MARGIN_ROWS = 8;
const STEP_ROWS = 5; // The rows change in steps, so most frames of a scroll need no layout.
const places = new Map(); // By label: { body, rowHeight, first, focusedKey }.

/**
 * A column is { title, cell(row), width, class }. The class "wide" hides it on a phone, "widest" on a tablet
 * too, and "number" aligns it right. A click on a row goes to `href(row)`, which one cell should link to.
 */
export function table({ label, columns, rows, key, href }) {
  if (!places.has(label)) places.set(label, { body: null, rowHeight: 40, first: 0, focusedKey: null });
  const place = places.get(label);
  const drawRow = (row, index) =>
    h("tr",
      {
        key: key(row),
        class: href && "linked",
        "aria-rowindex": index + 2,
        onclick: href && ((event) => follow(event, href(row))),
        onfocusin: () => (place.focusedKey = key(row)),
      },
      columns.map((column) => h("td", { class: column.class }, column.cell(row))),
    );
  const drawn = [];
  let next = 0;
  for (const index of [...indexesToDraw(place, rows, key), rows.length]) {
    if (index > next) drawn.push(gap(drawn.length === 0, index === rows.length, (index - next) * place.rowHeight));
    if (index < rows.length) drawn.push(drawRow(rows[index], index));
    next = index + 1;
  }
  return h("table.rows", { "aria-label": label, "aria-rowcount": rows.length + 1 },
    h("thead", null,
      h("tr", { "aria-rowindex": 1 },
        columns.map(({ title, width, class: kind }) => h("th", { scope: "col", class: kind, style: { "--width": width } }, title)),
      ),
    ),
    h("tbody", { onupdate: (body) => measure(place, body, rows.length), onkeydown: moveFocus }, drawn),
  );
}

function indexesToDraw(place, rows, key) {
  if (rows.length <= MOST_DRAWN_WHOLE) return rows.keys();
  const size = Math.ceil(innerHeight / place.rowHeight) + 2 * MARGIN_ROWS + STEP_ROWS;
  place.first = firstInSight(place);
  const first = Math.max(0, Math.min(place.first - (place.first % STEP_ROWS) - MARGIN_ROWS, rows.length - size));
  const indexes = new Set(Array.from({ length: size }, (_, offset) => first + offset));
  if (place.body?.contains(document.activeElement)) {
    // The focused row stays wherever it moves to, with the neighbours that a key leads to.
    const focused = rows.findIndex((row) => key(row) === place.focusedKey);
    for (const index of [focused - 1, focused, focused + 1]) indexes.add(index);
  }
  return [...indexes].filter((index) => index >= 0 && index < rows.length).sort((a, b) => a - b);
}

function firstInSight({ body, rowHeight }) {
  return body?.isConnected ? Math.max(0, Math.floor(-body.getBoundingClientRect().top / rowHeight)) : 0;
}

function gap(isFirst, isLast, height) {
  const key = isFirst ? "\0first" : isLast ? "\0last" : "\0between";
  return h("tr.gap", { key, "aria-hidden": true, style: { height: `${height}px` } }, h("td"));
}

function measure(place, body, length) {
  place.body = body;
  if (length <= MOST_DRAWN_WHOLE) return;
  const height = body.querySelector("tr:not(.gap)").offsetHeight || place.rowHeight;
  const isOff = Math.abs(height - place.rowHeight) > 1;
  if (isOff) place.rowHeight = height;
  if (isOff || Math.abs(firstInSight(place) - place.first) > MARGIN_ROWS) redraw();
}

function follow(event, address) {
  if (event.target.closest("a, button, input, select") || !getSelection().isCollapsed) return;
  if (event.ctrlKey || event.metaKey) open(address, "_blank", "noopener");
  else navigate(address);
}

function moveFocus(event) {
  const sibling = { ArrowDown: "nextElementSibling", ArrowUp: "previousElementSibling" }[event.key];
  const next = sibling && event.target.matches("a, button") && event.target.closest("tr")[sibling];
  const control = next && next.querySelector("a, button");
  if (!control) return;
  event.preventDefault();
  control.focus();
}
