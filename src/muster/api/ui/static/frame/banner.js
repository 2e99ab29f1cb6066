import { connection } from "../core/connection.js";
import { h } from "../core/dom.js";
import { capital, clock } from "../core/format.js";
import { causeOfLag } from "../core/live.js";
import { icon } from "../parts/icon.js";

const sentence = (text) => `${capital(text).replace(/\.$/, "")}.`;

/** "live", "stale" or "lost". */
export const freshness = () => (connection.state === "live" && causeOfLag() ? "stale" : connection.state);

export function banner() {
  const { state, cause, currentAt } = connection;
  const since = currentAt && state !== "live" ? `What you see was last current at ${clock(currentAt * 1e6)}.` : "";
  const [tone, title, why] =
    state === "lost"
      ? ["bad", "Connection lost.", "The agent does not answer."]
      : ["warn", "Answers are stale.", sentence(cause || causeOfLag())];
  return h("div", { role: "alert" },
    freshness() !== "live" && h("div.banner", { class: tone },
      icon(tone),
      h("p", null, h("strong", null, title), ` ${why} ${since} The page keeps trying.`),
    ),
  );
}
