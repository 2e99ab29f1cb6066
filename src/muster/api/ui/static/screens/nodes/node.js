// One node.

import { path } from "../../core/address.js";
import { h } from "../../core/dom.js";
import { capital, shortId } from "../../core/format.js";
import { button } from "../../parts/controls.js";
import { callout, card, chosenTab, facts, heading, tabs } from "../../parts/layout.js";
import { empty, loaded } from "../../parts/states.js";
import { ago } from "../../parts/time.js";
import { allocationsLayout } from "../allocations/list.js";
import { eventList } from "../common/events.js";
import { longList } from "../common/long-list.js";
import { status } from "../common/status.js";
import { attributes, drivers } from "./details.js";
import { drain, drainProgress, setEligibility } from "./drain.js";
import { load } from "./load.js";

const TABS = [["allocations", "Allocations"], ["drivers", "Drivers"], ["attributes", "Attributes"], ["events", "Events"]];

export default function nodeScreen(page) {
  const list = longList(page, path`/v1/muster/node/${page.id}`);
  const loadOf = load(page);

  function allocations(window, isFiltered) {
    const none = empty({ icon: "allocations", title: "No allocations" });
    return [
      isFiltered && callout("neutral", "Allocations in namespaces that your token may not read are left out."),
      list.view(window, { label: "Allocations", none, ...allocationsLayout("node") }),
    ];
  }

  return () => {
    const chosen = chosenTab(page, TABS);
    const answer = list.answer();
    return loaded(answer, "this node", (overview) => {
      const node = overview.Node;
      const content = {
        allocations: () => allocations(overview.Allocations, answer.isFiltered),
        drivers: () => drivers(node),
        attributes: () => attributes(page, node),
        events: () => card({}, eventList(eventsOf(node))),
      };
      page.title = node.Name;
      return [
        heading({ title: h("bdi", null, node.Name), trail: [["Nodes", "/ui/nodes"]], status: status(overview.Status), actions: actions(overview) }),
        overview.Drain && drainProgress(overview),
        card({}, about(node)),
        loadOf(overview),
        tabs(page, TABS),
        h("div.stack", { key: chosen }, content[chosen]()),
      ];
    });
  };
}

function actions(overview) {
  const isEligible = overview.Node.SchedulingEligibility === "eligible";
  return !overview.Drain && [
    button(isEligible ? "Make ineligible" : "Make eligible", { onclick: () => setEligibility(overview, !isEligible) }),
    button("Drain", { icon: "leaving", onclick: () => drain(overview) }),
  ];
}

function about(node) {
  const last = node.LastDrain;
  return facts([
    ["ID", h("span.mono", { title: node.ID }, shortId(node.ID))],
    ["Address", h("span.mono", null, node.NodeResources.Networks[0].IP)],
    ["Datacenter", node.Datacenter],
    ["Node pool", node.NodePool],
    ["Class", node.NodeClass],
    ["Version", node.Attributes["muster.version"]],
    [node.Status === "ready" ? "Came up" : "Went down", ago(node.StatusUpdatedAt * 1e9)],
    ["Last drain", last && !node.Drain && [`${capital(last.Status)}, `, ago(last.UpdatedAt)]],
  ]);
}

function eventsOf(node) {
  const events = node.Events.map((event) => ({ time: event.Timestamp, title: event.Message, source: event.Details?.driver ?? event.Subsystem }));
  return events.reverse();
}
