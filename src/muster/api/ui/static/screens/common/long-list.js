// A list of which the agent sends one window at a time. The search, the status and the place are in the address.

import { h } from "../../core/dom.js";
import { capital, number } from "../../core/format.js";
import { button, filterBox, segments } from "../../parts/controls.js";
import { card } from "../../parts/layout.js";
import { empty } from "../../parts/states.js";
import { table } from "../../parts/table.js";
import { slot } from "./slot.js";

const ROWS = 50;

/** `prefix` keeps the parameters of a screen's second list apart. */
export function longList(page, address, query, prefix = "") {
  const read = (name) => page.parameter(prefix + name);
  const choose = (name, value) => page.setParameters({ [`${prefix}offset`]: "", [prefix + name]: value });
  const asking = slot(page);
  let lastData;

  /** A live query. The last answer stays until the next has come, so that typing causes no flicker. */
  function answer({ withRows = true } = {}) {
    const window = { search: read("search"), status: read("status"), offset: read("offset"), limit: ROWS };
    const asked = { ...query, ...(withRows ? window : { limit: 0 }) };
    const result = asking(JSON.stringify(asked), (part) => part.live(address, asked));
    if (result.data !== undefined || result.error) lastData = result.data;
    return { ...result, data: lastData };
  }

  /** `label` is a plural with a capital, and `none` stands for a list without any row. */
  function view(window, { label, none, ...layout }) {
    const [search, chosen, nouns] = [read("search"), read("status"), label.toLowerCase()];
    const counts = Object.entries(window.Counts).filter(([word, count]) => count || word === chosen);
    const all = counts.reduce((sum, [, count]) => sum + count, 0);
    if (!all && !search && !chosen) return card({ flush: true }, none);
    const choices = [["", "All", all], ...counts.map(([word, count]) => [word, capital(word), count])];
    return [
      h("div.toolbar", null,
        segments(`Status of the ${nouns}`, choices, chosen, (word) => choose("status", word)),
        filterBox(`Filter ${nouns}`, search, (text) => choose("search", text)),
      ),
      card({ flush: true },
        window.Total ? table({ label, rows: window.Rows, ...layout }) : empty({ icon: "search", title: `No ${nouns} match` }),
        window.Total > ROWS && pager(window),
      ),
    ];
  }

  function pager({ Offset: offset, Total: total }) {
    function turn({ currentTarget }, to) {
      choose("offset", Math.max(to, 0) || "");
      currentTarget.closest(".card").scrollIntoView();
    }
    const step = (label, to, isOn) => button(label, { "aria-disabled": !isOn, onclick: (event) => isOn && turn(event, to) });
    return h("nav.pager", { "aria-label": "Pages" },
      h("span.muted", null, `${number(offset + 1)}–${number(Math.min(offset + ROWS, total))} of ${number(total)}`),
      h("div.actions", null, step("Previous", offset - ROWS, offset > 0), step("Next", offset + ROWS, offset + ROWS < total)),
    );
  }

  return { answer, view };
}
