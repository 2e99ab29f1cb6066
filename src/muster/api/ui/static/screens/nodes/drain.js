// Taking a node out of service, and back into it.

import { path } from "../../core/address.js";
import { send } from "../../core/api.js";
import { h } from "../../core/dom.js";
import { count, number } from "../../core/format.js";
import { button } from "../../parts/controls.js";
import { confirm } from "../../parts/dialog.js";
import { card, facts } from "../../parts/layout.js";
import { stackedBar } from "../../parts/meter.js";
import { ago } from "../../parts/time.js";
import { toast } from "../../parts/toast.js";
import { checkbox } from "../common/checkbox.js";

const UNITS = { h: 3600e9, m: 60e9, s: 1e9 };
const ENDINGS = [["deadline", "Stop what is left after a deadline"], ["never", "Wait for as long as it takes"], ["now", "Stop everything at once"]];

export function drainProgress(overview) {
  const { Gone: gone, Remaining: remaining } = overview.Drain;
  const strategy = overview.Node.DrainStrategy;
  const words = `${count(remaining, "allocation")} left`;
  return card({ title: "Drain", note: words, actions: button("Cancel drain", { onclick: () => cancel(overview) }) },
    h("div.progress", null,
      stackedBar([["busy", gone], ["unfilled", remaining]], words),
      facts([
        ["Gone", `${number(gone)} of ${number(gone + remaining)}`],
        ["Began", ago(strategy.StartedAt)],
        ["Deadline", strategy.Deadline < 0 ? "At once" : strategy.Deadline ? ago(strategy.ForceDeadline) : "None"],
        ["System jobs", strategy.IgnoreSystemJobs ? "Keep running" : "Stop last"],
      ]),
    ),
  );
}

export async function drain({ ID: id, Name: name, Load: load }) {
  const form = { ending: "deadline", deadline: "1h", keepsSystemJobs: false };
  const body = () => [
    h("p", null, `It takes no new work, and what runs there moves to other nodes: ${count(load.Allocations, "allocation")} now.`),
    h("fieldset.choices", null,
      h("legend", null, "If that takes long"),
      ENDINGS.map(([value, label]) =>
        h("label.toggle", null, h("input", { type: "radio", name: "ending", checked: form.ending === value, onchange: () => (form.ending = value) }), label),
      ),
    ),
    form.ending === "deadline" && h("label.field", null, "Deadline",
      h("input", { value: form.deadline, autocapitalize: "off", spellcheck: "false", oninput: (event) => (form.deadline = event.target.value) }),
    ),
    checkbox("Keep system jobs running", form.keepsSystemJobs, (checked) => (form.keepsSystemJobs = checked)),
  ];
  function run() {
    const deadline = { never: 0, now: -1 }[form.ending] ?? nanoseconds(form.deadline);
    return send("PUT", path`/v1/node/${id}/drain`, {}, { DrainSpec: { Deadline: deadline, IgnoreSystemJobs: form.keepsSystemJobs } });
  }
  if (await confirm({ title: `Drain ${name}?`, body, action: "Drain node", danger: true, run })) toast(`Draining ${name}`);
}

async function cancel({ ID: id, Name: name }) {
  let isEligible = true;
  const body = () => [
    h("p", null, "What still runs there stays. What has moved does not come back."),
    checkbox("Let it take new work again", isEligible, (checked) => (isEligible = checked)),
  ];
  const run = () => send("PUT", path`/v1/node/${id}/drain`, {}, { MarkEligible: isEligible });
  if (await confirm({ title: `End the drain of ${name}?`, body, action: "End drain", run })) toast(`Ended the drain of ${name}`);
}

export async function setEligibility({ ID: id, Name: name }, isEligible) {
  const word = isEligible ? "eligible" : "ineligible";
  const effect = isEligible ? "New allocations may be placed on it again." : "It takes no new work. What runs there stays.";
  const run = () => send("PUT", path`/v1/node/${id}/eligibility`, {}, { Eligibility: word });
  if (await confirm({ title: `Make ${name} ${word}?`, body: h("p", null, effect), action: `Make ${word}`, run })) toast(`${name} is ${word}`);
}

function nanoseconds(text) {
  const compact = text.replaceAll(" ", "");
  const parts = /^(\d+(\.\d+)?[hms])+$/.test(compact) ? [...compact.matchAll(/([\d.]+)([hms])/g)] : [];
  const total = Math.round(parts.reduce((sum, [, amount, unit]) => sum + amount * UNITS[unit], 0));
  if (!total) throw new Error("Write the deadline as a length of time, such as 90s, 15m or 1h30m.");
  return total;
}
