// What a node says about itself.

import { h } from "../../core/dom.js";
import { badge } from "../../parts/badge.js";
import { filterBox } from "../../parts/controls.js";
import { card } from "../../parts/layout.js";
import { empty } from "../../parts/states.js";

const byName = (entries) => Object.entries(entries ?? {}).sort(([one], [other]) => (one < other ? -1 : 1));

export function drivers(node) {
  const rows = byName(node.Drivers).map(([name, driver]) => [
    name,
    h("span.inline", null,
      driver.Healthy ? badge("healthy") : driver.Detected ? badge("failing", { label: "Unhealthy" }) : badge("absent", { label: "Not detected" }),
      !["Healthy", "Not detected"].includes(driver.HealthDescription) && h("span.muted", null, driver.HealthDescription),
    ),
  ]);
  return card({ flush: true }, rows.length ? pairs("Drivers", rows) : empty({ title: "Its config allows no driver" }));
}

export function attributes(page, node) {
  const wanted = page.parameter("attribute");
  const isFound = (pair) => pair.join(" ").toLowerCase().includes(wanted.toLowerCase());
  const volumes = byName(node.HostVolumes).map(([name, each]) => [name, each.Path + (each.ReadOnly ? " (read-only)" : "")]);
  const sections = [["Attributes", byName(node.Attributes)], ["Metadata", byName(node.Meta)], ["Host volumes", volumes]]
    .map(([title, rows]) => [title, rows.filter(isFound)])
    .filter(([, rows]) => rows.length);
  return [
    h("div.toolbar", null, filterBox("Filter attributes", wanted, (attribute) => page.setParameters({ attribute }))),
    sections.map(([title, rows]) => card({ key: title, title, flush: true }, pairs(title, rows))),
    !sections.length && card({ flush: true }, empty({ icon: "search", title: "No attributes match" })),
  ];
}

function pairs(label, rows) {
  return h("table.pairs", { "aria-label": label },
    h("tbody", null, rows.map(([name, value]) => h("tr", { key: name }, h("th", { scope: "row" }, name), h("td", null, value)))),
  );
}
