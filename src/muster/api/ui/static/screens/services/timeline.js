// The card around the picture of a service's past: its range of time, and its legend.

import { connection } from "../../core/connection.js";
import { h } from "../../core/dom.js";
import { capital, moment, number } from "../../core/format.js";
import { memo } from "../../core/memo.js";
import { redraw } from "../../core/redraw.js";
import { segments } from "../../parts/controls.js";
import { card } from "../../parts/layout.js";
import { loaded } from "../../parts/states.js";
import { notableLanes, replay } from "./past.js";
import { DRAWN_STATES, picture, swatch } from "./picture.js";

const SECOND = 1e9;
const RANGES = new Map([["5m", 300 * SECOND], ["1h", 3600 * SECOND], ["24h", 86_400 * SECOND]]);
const CHOICES = [...[...RANGES.keys()].map((name) => [name, name]), ["", "All"]];
const SHORTEST = 10 * SECOND;
const MOST_LANES = 12;

export function timelineCard(page, history) {
  let width = 0;
  // The server's clock is the one that counts, and the browser's may differ.
  const read = memo((answer) => ({ ...replay(answer), skew: answer.Now - Date.now() * 1e6 }));
  const drawn = memo(draw);

  function measure({ clientWidth }) {
    if (clientWidth === width) return;
    width = clientWidth;
    redraw();
  }

  function body(answer) {
    const past = read(answer);
    if (!past.lanes.length) return h("p.muted", null, `It has had no instance since ${moment(answer.Begins)}.`);
    // Of the time since the connection failed, nothing is known.
    const known = (connection.state === "live" ? Date.now() : connection.currentAt) * 1e6 + past.skew;
    const end = Math.max(Math.ceil(known / SECOND) * SECOND, answer.Now);
    return h("div.timeline", { onupdate: measure }, width > 0 && drawn(past, RANGES.get(range()), end, width));
  }

  const range = () => (RANGES.has(page.parameter("range")) ? page.parameter("range") : "");
  return () => {
    const actions = segments("Range", CHOICES, range(), (chosen) => page.setParameters({ range: chosen }));
    return card({ title: "Timeline", actions }, loaded(history, "its history", body));
  };
}

function draw(past, length, end, width) {
  const start = length ? end - length : Math.min(past.steps[0]?.time ?? end, end - SHORTEST);
  const { lanes, total } = notableLanes(past.lanes, start, MOST_LANES);
  return [
    picture({ steps: past.steps, begins: past.begins, lanes, start, end, width }),
    h("div.legend", null,
      DRAWN_STATES.map((state) => h("span", null, swatch(state), capital(state))),
      total > lanes.length &&
        h("span.actions", null, `Rows show ${lanes.length} of ${number(total)} instances: troubled or last changed`),
    ),
  ];
}
