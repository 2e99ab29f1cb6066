// All nodes with their load, the troubled ones first.

import { to } from "../../core/address.js";
import { h } from "../../core/dom.js";
import { number } from "../../core/format.js";
import { heading } from "../../parts/layout.js";
import { meter } from "../../parts/meter.js";
import { empty, loaded } from "../../parts/states.js";
import { megabytes, megahertz, percent } from "../common/amounts.js";
import { longList } from "../common/long-list.js";
import { status } from "../common/status.js";

const href = (node) => to.node(node.ID);
const COLUMNS = [
  { title: "Node", cell: (node) => h("a.name", { href: href(node), title: node.Name }, node.Name) },
  { title: "Status", width: "132px", cell: (node) => status(node.Status, { inList: true }) },
  { title: "CPU", width: "16%", class: "wide", cell: (node) => share("CPU", node.Load.CPU, megahertz) },
  { title: "Memory", width: "16%", class: "load-column", cell: (node) => share("Memory", node.Load.MemoryMB, megabytes) },
  { title: "Allocations", width: "96px", class: "wide muted number", cell: (node) => number(node.Load.Allocations) },
  { title: "Address", width: "136px", class: "widest muted", cell: (node) => h("span.mono", null, node.Address) },
  { title: "Datacenter", width: "10%", class: "widest muted", cell: (node) => node.Datacenter },
  { title: "Pool", width: "9%", class: "widest muted", cell: (node) => node.NodePool },
];

function share(label, { Allocated: value, Usable: max }, show) {
  const title = `${show(value)} of ${show(max)} allocated`;
  return h("div.share", { title }, meter({ label, value, max, text: percent(value, max) }));
}

export default function nodes(page) {
  page.title = "Nodes";
  const list = longList(page, "/v1/muster/nodes");
  const none = empty({ icon: "nodes", title: "No nodes yet", text: "An agent whose config enables the client joins as a node." });
  return () => [
    heading({ title: "Nodes" }),
    loaded(list.answer(), "the nodes", (window) => list.view(window, { label: "Nodes", none, columns: COLUMNS, key: href, href })),
  ];
}
