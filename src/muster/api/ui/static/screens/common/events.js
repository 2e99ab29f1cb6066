import { h } from "../../core/dom.js";
import { ago } from "../../parts/time.js";

/** An event is { time, title, source, text, tone }. */
export function eventList(events) {
  if (!events.length) return h("p.muted", null, "Nothing has happened yet.");
  return h("ol.events", null,
    events.map(({ time, title, source, text, tone = "neutral" }) =>
      h("li", { class: tone },
        h("div", null,
          h("strong", null, title),
          source && [" ", h("span.tag", null, source)],
          text && h("p.muted", null, text),
        ),
        h("span.muted.small", null, ago(time)),
      ),
    ),
  );
}
