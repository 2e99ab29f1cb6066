import { connection } from "../core/connection.js";
import { h } from "../core/dom.js";
import { capital, clock } from "../core/format.js";
import { icon } from "../parts/icon.js";

export function banner() {
  const { state, cause, currentAt } = connection;
  const since = currentAt ? `What you see was last current at ${clock(currentAt * 1e6)}.` : "";
  const [tone, title, text] =
    state === "lost"
      ? ["bad", "Connection lost.", `The agent does not answer. ${since} The page keeps trying.`]
      : ["warn", "Answers are stale.", `${capital(cause).replace(/\.$/, "")}. ${since}`];
  return h("div", { role: "alert" },
    state !== "live" && h("div.banner", { class: tone }, icon(tone), h("p", null, h("strong", null, title), " ", text)),
  );
}
