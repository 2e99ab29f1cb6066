// What a node has given to allocations, and what its machine really uses.

import { h } from "../../core/dom.js";
import { bytes } from "../../core/format.js";
import { meter } from "../../parts/meter.js";
import { megabytes, megahertz, percent } from "../common/amounts.js";
import { slot } from "../common/slot.js";

const USAGE_MS = 3000;

export function load(page) {
  const measuring = slot(page);
  return ({ Load: given, Node: node }) => {
    const isUp = node.Status === "ready";
    const query = measuring(isUp, (part) => isUp && part.live("/v1/client/stats", { node_id: node.ID }, { every: USAGE_MS }));
    const usage = !query.error && query.data;
    const busy = usage && usage.CPU.reduce((sum, core) => sum + core.TotalPercent, 0);
    return h("div.gauges", null,
      gauge("CPU", given.CPU, megahertz, usage && `The machine is ${percent(busy, 100 * usage.CPU.length)} busy`),
      gauge("Memory", given.MemoryMB, megabytes, usage && uses(usage.Memory.Used, usage.Memory.Total)),
      gauge("Disk", given.DiskMB, megabytes, usage && uses(usage.AllocDirStats.Used, usage.AllocDirStats.Size)),
    );
  };
}

const uses = (used, all) => `The machine uses ${bytes(used)} of ${bytes(all)}`;

function gauge(label, { Allocated: value, Usable: max }, show, measured) {
  return h("section.card.gauge", { "aria-label": label },
    h("div.toolbar", null, h("h3", null, label), h("strong.figure", null, percent(value, max))),
    meter({ label, value, max }),
    h("p", null, `${show(value)} of ${show(max)} allocated`),
    h("p.muted.small", null, measured || "No measurement"),
  );
}
