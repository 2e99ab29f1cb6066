// An allocation's tasks, addresses, checks and events.

import { path, to } from "../../core/address.js";
import { h } from "../../core/dom.js";
import { bytes, hostPort, number, shortId } from "../../core/format.js";
import { badge } from "../../parts/badge.js";
import { card, facts } from "../../parts/layout.js";
import { meter } from "../../parts/meter.js";
import { table } from "../../parts/table.js";
import { ago } from "../../parts/time.js";
import { MEBIBYTE, megahertz } from "../common/amounts.js";
import { eventList } from "../common/events.js";
import { slot } from "../common/slot.js";
import { status } from "../common/status.js";
import { tasksOf } from "./tasks.js";

const USAGE_MS = 2000;
const CHECK_WORDS = { success: "passing", failure: "failing", pending: "pending" };

export function overview(page) {
  const instances = page.live(path`/v1/allocation/${page.id}/services`, { all: true });
  const checks = page.live(path`/v1/allocation/${page.id}/checks`);
  const measuring = slot(page);
  return (allocation) => {
    const isRunning = allocation.ClientStatus === "running";
    const usage = measuring(isRunning, (part) => isRunning && part.live(path`/v1/client/allocation/${page.id}/stats`, {}, { every: USAGE_MS }));
    const tasks = tasksOf(allocation);
    const sides = [services(allocation, instances.data ?? [], Object.values(checks.data ?? {})), addresses(allocation)];
    return [
      card({}, about(allocation)),
      card({ flush: true }, taskTable(page, allocation, tasks, usage.error ? null : usage.data),
        usage.error && h("p.card-note", null, `Usage is not known: ${usage.error.message}`),
      ),
      h("div.columns.top-aligned", null,
        sides.some(Boolean) && h("div.stack", null, sides),
        card({ key: "events", title: "Events" }, eventList(eventsOf(tasks))),
      ),
    ];
  };
}

function about(allocation) {
  const link = (id) => id && h("a.mono", { href: to.allocation(id, allocation.Namespace) }, shortId(id));
  return facts([
    ["ID", h("span.mono", null, allocation.ID)],
    ["Node", h("a", { href: to.node(allocation.NodeID) }, allocation.NodeName)],
    ["Job version", allocation.Job.Version],
    ["Namespace", allocation.Namespace],
    ["Created", ago(allocation.CreateTime)],
    ["Replaces", link(allocation.PreviousAllocation)],
    ["Replaced by", link(allocation.NextAllocation)],
  ]);
}

function taskTable(page, allocation, tasks, usage) {
  const href = (task) => page.address({ tab: "logs", task: task.Name });
  const given = (task) => allocation.AllocatedResources.Tasks[task.Name];
  const used = (task) => usage && Object.hasOwn(usage.Tasks, task.Name) && usage.Tasks[task.Name].ResourceUsage;
  const gauge = (label, value, max, show) =>
    value == null ? h("span.meter-text", null, `Asks for ${show(max)}`) : meter({ label, value, max, text: `${show(value)} of ${show(max)}` });
  const cpu = (task) => gauge("CPU", used(task)?.CpuStats?.TotalTicks, given(task).Cpu.CpuShares, megahertz);
  const memory = (task) => gauge("Memory", used(task)?.MemoryStats?.RSS, given(task).Memory.MemoryMB * MEBIBYTE, bytes);
  const columns = [
    { title: "Task", cell: (task) => [h("a.name", { href: href(task), title: "Its logs" }, task.Name), hook(task.Lifecycle)] },
    { title: "State", width: "116px", cell: (task) => status(stateOf(task), { inList: true }) },
    { title: "CPU", width: "24%", class: "wide usage", cell: cpu },
    { title: "Memory", width: "24%", class: "wide usage", cell: memory },
    { title: "Driver", width: "96px", class: "widest muted", cell: (task) => task.Driver },
    { title: "Restarts", width: "80px", class: "muted number", cell: (task) => number(task.Restarts) },
    { title: "Started", width: "96px", class: "widest muted number", cell: (task) => ago(task.StartedAt) },
  ];
  return [
    table({ label: "Tasks", columns, rows: tasks, key: (task) => task.Name, href }),
    h("div.narrow", null,
      tasks.filter(used).map((task) =>
        h("div.task-usage.usage", null, h("span.muted.small", null, `CPU and memory of ${task.Name}`), cpu(task), memory(task)),
      ),
    ),
  ];
}

const stateOf = (task) => (task.State !== "dead" ? task.State : task.Failed ? "failed" : "complete");
const hook = (lifecycle) => lifecycle && [" ", h("span.tag.wide", null, lifecycle.Sidecar ? "sidecar" : lifecycle.Hook)];

function addresses({ AllocatedResources: { Shared: shared, Tasks: tasks }, NetworkStatus: network }) {
  const ofTasks = Object.values(tasks)
    .flatMap((task) => task.Networks ?? [])
    .flatMap((each) => [...(each.ReservedPorts ?? []), ...(each.DynamicPorts ?? [])].map((port) => ({ ...port, HostIP: each.IP })));
  const pairs = [...(shared.Ports ?? []), ...ofTasks].map((port) => [
    port.Label,
    h("span.mono", null, hostPort(port.HostIP, port.Value), port.To > 0 && port.To !== port.Value && ` → ${port.To}`),
  ]);
  if (network?.Address) pairs.push(["Its own address", h("span.mono", null, network.Address)]);
  return pairs.length > 0 && card({ key: "addresses", title: "Addresses" }, facts(pairs));
}

function services(allocation, instances, checks) {
  const names = [...new Set([...instances.map((each) => each.ServiceName), ...checks.map((each) => each.Service)])];
  const instanceRow = (each) =>
    h("div.inline", null, badge(each.State), h("span.mono", null, hostPort(each.Address, each.Port)), each.State !== "ready" && h("span.muted", null, each.Reason));
  const checkRow = (check) =>
    h("div.probe", null,
      h("div.inline", null, badge(CHECK_WORDS[check.Status], { plain: true }), check.Check, check.StatusCode && h("span.tag", null, `HTTP ${check.StatusCode}`)),
      check.Status !== "success" && check.Output && h("pre", null, check.Output),
    );
  return names.length > 0 && card({ key: "services", title: "Services and checks" },
    names.map((name) =>
      h("div.served", { key: name },
        h("h3", null, h("a", { href: to.service(name, allocation.Namespace) }, name)),
        instances.filter((each) => each.ServiceName === name).map(instanceRow),
        checks.filter((each) => each.Service === name).map(checkRow),
      ),
    ),
  );
}

function eventsOf(tasks) {
  const events = tasks.flatMap((task) =>
    (task.Events ?? []).map((event) => ({
      time: event.Time,
      title: event.Type,
      source: tasks.length > 1 && task.Name,
      text: event.DisplayMessage,
      tone: event.FailsTask || event.ExitCode || /Fail/.test(event.Type) ? "bad" : event.Type === "Started" ? "good" : "neutral",
    })),
  );
  return events.reverse().sort((one, other) => other.time - one.time);
}
