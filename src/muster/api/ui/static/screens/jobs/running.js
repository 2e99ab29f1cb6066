import { h } from "../../core/dom.js";
import { number } from "../../core/format.js";
import { stackedBar } from "../../parts/meter.js";

/** How much of what these groups want is running. A system job wants no set number. */
export function runningBar(groups) {
  const sum = (field) => groups.reduce((total, group) => total + (group[field] ?? 0), 0);
  const [desired, running, pending, queued] = ["Desired", "Running", "Pending", "Queued"].map(sum);
  const done = sum("Done");
  const absent = Math.max(desired - running - pending - queued - done, 0);
  const parts = [
    ["good", running, "running"],
    ["busy", pending, "starting"],
    ["warn", queued, "waiting for room"],
    ["neutral", done, "complete"],
    ["unfilled", absent, "not running"],
  ];
  const words = parts.filter(([, amount]) => amount).map(([, amount, word]) => `${number(amount)} ${word}`);
  const share = desired ? [`${number(running)}/`, h("wbr"), number(desired)] : number(running);
  return h("div.meter.running", null,
    stackedBar(parts, words.join(", ") || "none running"),
    h("span.meter-text", null, done && !running ? `${number(done)} done` : share),
  );
}
