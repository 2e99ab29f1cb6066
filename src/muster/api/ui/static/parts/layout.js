import { h } from "../core/dom.js";
import { icon } from "./icon.js";

/** The top of a screen. `trail` is a list of [label, address]. */
export function heading({ title, trail = [], status, note, actions }) {
  return h("header.heading", null,
    trail.length > 0 && h("nav.trail", { "aria-label": "Breadcrumb" },
      trail.map(([label, href]) => [h("a", { href }, label), icon("right")]),
    ),
    h("div.heading-row", null, h("h1", null, title), status, actions && h("div.actions", null, actions)),
    note && h("p.muted", null, note),
  );
}

/** `flush` is for a table or a list that reaches the card's edges. */
export function card({ title, note, actions, flush = false, key }, ...content) {
  return h("section.card", { key, "aria-label": typeof title === "string" ? title : null },
    title && h("header", null,
      h("h2", null, title),
      note && h("span.muted", null, note),
      actions && h("div.actions", null, actions),
    ),
    h("div", { class: flush ? "card-flush" : "card-body" }, content),
  );
}

/** A list of [label, value]. One without a value is left out. */
export function facts(pairs) {
  const given = pairs.filter((pair) => pair && pair[1] != null && pair[1] !== "" && pair[1] !== false);
  return h("dl.facts", null,
    given.map(([label, value]) => h("div", { key: label }, h("dt", null, label), h("dd", null, value))),
  );
}

export function callout(tone, ...content) {
  return h("div.callout", { class: tone }, icon(tone), h("div", null, content));
}

/** Links that set a parameter, so that each tab has an address. `choices` is a list of [value, label]. */
export function tabs(page, choices, parameter = "tab") {
  const chosen = chosenTab(page, choices, parameter);
  return h("nav.tabs", { "aria-label": "Sections" },
    choices.map(([value, label], index) => {
      const href = page.address({ [parameter]: index ? value : "" });
      return h("a", { key: value, href, "aria-current": value === chosen ? "page" : null }, label);
    }),
  );
}

export function chosenTab(page, choices, parameter = "tab") {
  return (choices.find(([value]) => value === page.parameter(parameter)) ?? choices[0])[0];
}
