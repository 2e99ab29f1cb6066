// All services, the troubled ones first.

import { to, withQuery } from "../../core/address.js";
import { h } from "../../core/dom.js";
import { capital, count, number } from "../../core/format.js";
import { memo } from "../../core/memo.js";
import { session } from "../../core/session.js";
import { badge, tags } from "../../parts/badge.js";
import { button, command, filterBox, segments } from "../../parts/controls.js";
import { card, heading } from "../../parts/layout.js";
import { empty, loaded } from "../../parts/states.js";
import { table } from "../../parts/table.js";
import { namespaceOnAPhone } from "../common/namespace.js";
import { VERDICTS, readiness } from "./states.js";

const byName = new Intl.Collator("en", { numeric: true }).compare;
const href = (service) => to.service(service.Name, service.Namespace);

export default function services(page) {
  page.title = "Services";
  const list = page.live("/v1/muster/services", { namespace: page.namespace });
  const [sorted, matching, byVerdict] = [memo(troubledFirst), memo(withWords), memo(groupByVerdict)];
  const overview = memo(inOneLine);

  function body(all) {
    if (!all.length) return card({ flush: true }, nothingRuns(page, list.isFiltered));
    const [text, verdict] = [page.parameter("q"), page.parameter("verdict")];
    const found = matching(sorted(all), text);
    const groups = byVerdict(found);
    const rows = groups.get(verdict) ?? found;
    const choices = [...groups]
      .filter(([each, members]) => each !== "absent" || members.length)
      .map(([each, members]) => [each, capital(each), members.length]);
    return [
      h("div.toolbar.verdicts", null,
        segments("Verdict", [["", "All", found.length], ...choices], groups.has(verdict) ? verdict : "", (chosen) =>
          page.setParameters({ verdict: chosen }),
        ),
        filterBox("Filter by name, job or tag", text, (q) => page.setParameters({ q })),
      ),
      card({ flush: true },
        rows.length
          ? table({ label: "Services", columns: columns(page), rows, key: href, href })
          : empty({ icon: "search", title: "No service matches" },
              button("Show all", { onclick: () => page.setParameters({ q: "", verdict: "" }) }),
            ),
      ),
    ];
  }

  return () => [
    heading({
      title: "Services",
      note: list.data?.length > 0 && [overview(list.data), list.isFiltered && " Your token does not see every namespace."],
    }),
    loaded(list, "the services", body),
  ];
}

function columns(page) {
  const showsNamespace = page.namespace === "*" && session.namespaces.length > 1;
  return [
    {
      title: "Service",
      cell: (service) => [
        h("a.name", { href: href(service), title: service.Name }, service.Name),
        showsNamespace && namespaceOnAPhone(service),
      ],
      class: "service-name",
    },
    showsNamespace && { title: "Namespace", class: "wide muted", width: "10%", cell: (service) => service.Namespace },
    { title: "Verdict", class: "verdict", cell: ({ Verdict }) => badge(Verdict, { plain: Verdict === "healthy" }) },
    { title: "Ready", class: "ready-count", cell: (service) => readiness(service.Counts) },
    {
      title: "Summary",
      class: "wide",
      cell: ({ Summary, Verdict }) => h("span", { class: Verdict === "healthy" && "muted", title: Summary }, Summary),
    },
    { title: "Tags", class: "widest", width: "15%", cell: (service) => tags(service.Tags, 2) },
  ].filter(Boolean);
}

function troubledFirst(all) {
  const rank = (service) => VERDICTS.indexOf(service.Verdict);
  return all.toSorted((a, b) => rank(a) - rank(b) || byName(a.Name, b.Name) || byName(a.Namespace, b.Namespace));
}

function withWords(all, text) {
  const words = text.toLowerCase().split(/\s+/).filter(Boolean);
  if (!words.length) return all;
  return all.filter(({ Name, Namespace, JobIDs, Tags }) => {
    const known = [Name, Namespace, ...JobIDs, ...Tags].join(" ").toLowerCase();
    return words.every((word) => known.includes(word));
  });
}

function groupByVerdict(all) {
  return new Map(VERDICTS.map((verdict) => [verdict, all.filter((service) => service.Verdict === verdict)]));
}

function inOneLine(all) {
  const troubled = all.filter(({ Verdict }) => Verdict === "down" || Verdict === "degraded").length;
  const listed = all.reduce((sum, service) => sum + service.Listed, 0);
  const attention = troubled ? `${number(troubled)} ${troubled === 1 ? "needs" : "need"}` : "None needs";
  return `${count(all.length, "service")} with ${count(listed, "listed instance")}. ${attention} attention.`;
}

function nothingRuns({ namespace }, isFiltered) {
  if (isFiltered) return empty({ icon: "lock", title: "No services that your token may see" });
  return empty(
    {
      icon: "services",
      title: namespace === "*" ? "No services yet" : `No services in the namespace ${namespace}`,
      text: "A service appears here as soon as a job declares it.",
    },
    button("Run a job", { kind: "primary", icon: "play", href: withQuery("/ui/run", { namespace: namespace === "*" ? "" : namespace }) }),
    ["*", "default"].includes(namespace) && command("muster job init && muster job run example.nomad.hcl"),
  );
}
