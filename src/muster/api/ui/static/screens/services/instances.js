// Every instance that exists or should, and a dialog with all that is known of one.

import { to } from "../../core/address.js";
import { h } from "../../core/dom.js";
import { capital, number } from "../../core/format.js";
import { memo } from "../../core/memo.js";
import { badge, tags, toneOf } from "../../parts/badge.js";
import { button, filterBox, iconButton } from "../../parts/controls.js";
import { openDialog } from "../../parts/dialog.js";
import { card, facts } from "../../parts/layout.js";
import { empty } from "../../parts/states.js";
import { table } from "../../parts/table.js";
import { allocationLink, checkResult, keyOf, nameOf, nextStep, nodeLink } from "./instance.js";
import { STATES } from "./states.js";

const FIRST_SHOWN = 10;

export function instancesCard(namespace, why) {
  let [text, showsAll] = ["", false];
  const matching = memo(troubledFirst);

  function inspect(instance) {
    const now = () => why.data?.Instances.find((each) => keyOf(each) === keyOf(instance));
    openDialog({ label: "Instance", kind: "roomy" }, (close) => details(nameOf(instance), now(), namespace, close));
  }

  const columns = [
    {
      title: "Instance",
      class: "instance-name",
      cell: (each) => h("button.link.mono", { "aria-haspopup": "dialog", onclick: () => inspect(each) }, nameOf(each)),
    },
    { title: "State", width: "124px", cell: stateOf },
    { title: "Listed", width: "64px", cell: (each) => (each.Listed ? "Yes" : h("span.muted", null, "No")) },
    { title: "Node", class: "wide", width: "13%", cell: nodeLink },
    { title: "Allocation", class: "wide", width: "100px", cell: (each) => allocationLink(each, namespace) },
    { title: "Checks", class: "widest muted", width: "116px", cell: checksOf },
    {
      title: "Reason",
      class: "wide",
      cell: ({ Reason, State }) => h("span", { class: State === "ready" && "muted", title: Reason }, capital(Reason)),
    },
  ];

  return () => {
    const all = why.data.Instances;
    const rows = matching(all, text);
    const actions = (all.length > FIRST_SHOWN || text) && filterBox("Filter the instances", text, (next) => (text = next));
    const isCut = !showsAll && rows.length > FIRST_SHOWN;
    const { Omitted } = why.data;
    const note = Omitted > 0 && `The ${number(all.length)} most pressing, of ${number(all.length + Omitted)}`;
    return card({ title: "Instances", note, actions, flush: true },
      rows.length
        ? table({ label: "Instances", columns, rows: isCut ? rows.slice(0, FIRST_SHOWN) : rows, key: keyOf })
        : empty({ icon: "search", title: "No instance matches" }),
      rows.length > FIRST_SHOWN && h("div.card-foot", null,
        button(isCut ? `Show all ${number(rows.length)}` : "Show fewer", { kind: "quiet", onclick: () => (showsAll = isCut) }),
      ),
    );
  };
}

function troubledFirst(all, text) {
  const wanted = text.trim().toLowerCase();
  const words = (each) => [nameOf(each), each.State, each.NodeName, each.AllocID, each.Reason, ...each.Tags].join(" ");
  const found = wanted ? all.filter((each) => words(each).toLowerCase().includes(wanted)) : all;
  return found.toSorted((a, b) => STATES.indexOf(a.State) - STATES.indexOf(b.State));
}

function stateOf({ State, Count }) {
  return badge(State, { plain: State === "ready", label: Count > 1 ? `${number(Count)} ${State}` : capital(State) });
}

function checksOf({ Checks }) {
  const passing = Checks.filter((check) => toneOf(check.Status) === "good").length;
  return Checks.length > 0 && `${passing} of ${Checks.length} passing`;
}

function details(name, instance, namespace, close) {
  return h("div.stack", null,
    h("div.heading-row", null,
      h("h2", null, name),
      instance && stateOf(instance),
      h("div.actions", null, iconButton("close", "Close", () => close())),
    ),
    instance
      ? [
          h("p", null, capital(instance.Reason)),
          facts([
            ["Listed", instance.Listed ? "Yes" : "No"],
            ["Job", instance.JobID && h("a", { href: to.job(instance.JobID, namespace) }, instance.JobID)],
            ["Group", instance.Group],
            ["Canary", instance.Canary && "Yes"],
            ["Allocation", allocationLink(instance, namespace)],
            ["Node", nodeLink(instance)],
            ["Tags", instance.Tags.length > 0 && tags(instance.Tags, 50)],
            ["ID", instance.ID && h("code", null, instance.ID)],
          ]),
          instance.Checks.map(checkResult),
          nextStep(instance),
        ]
      : h("p.muted", null, "This instance no longer exists."),
  );
}
