// All services, the troubled ones first.

import { to } from "../../core/address.js";
import { h } from "../../core/dom.js";
import { badge } from "../../parts/badge.js";
import { card, heading } from "../../parts/layout.js";
import { loaded } from "../../parts/states.js";
import { table } from "../../parts/table.js";

const href = (service) => to.service(service.Name, service.Namespace);
const columns = [
  { title: "Service", cell: (service) => h("a.name", { href: href(service) }, service.Name) },
  { title: "Verdict", cell: (service) => badge(service.Verdict) },
];

export default function services(page) {
  page.title = "Services";
  const list = page.live("/v1/muster/services", { namespace: page.namespace });
  return () => [
    heading({ title: "Services" }),
    card({ flush: true }, loaded(list, "the services", (rows) => table({ label: "Services", columns, rows, key: href, href }))),
  ];
}
