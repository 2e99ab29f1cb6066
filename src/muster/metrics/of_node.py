"""A node's series about itself and its machine."""

from collections import Counter
from collections.abc import Iterator, Sequence

from muster.metrics.series import Labels, Metric, Row
from muster.model.node import Capacity, NodeProfile
from muster.model.usage import HostUsage
from muster.node.node import LocalNode
from muster.node.runner import Runner
from muster.text.duration import SECOND
from muster.wire.usage import host_usage_to_wire

_CONNECTED = Metric("muster.node.is_connected", "1 while this node is connected to a server.")
_DELAY = Metric(
    "muster.catalog.delay_seconds",
    "From a change that this node saw until it heard that the catalog shows it.",
    "histogram",
)
_BACKLOG = Metric("muster.catalog.backlog_seconds", "The age of the oldest change that still waits for that.")
_ALLOCATIONS = {
    stage: Metric(f"nomad.client.allocations.{stage}", f"Allocations that {meaning}.")
    for stage, meaning in (
        ("pending", "have no running task yet"),
        ("blocked", "wait for another to end"),
        ("running", "run"),
        ("terminal", "have ended, and are still on record"),
    )
}
_TASKS = {
    state: Metric(f"nomad.client.tasks.{state}", f"Tasks that are {state}.")
    for state in ("pending", "running", "dead")
}
_UNITS = {"cpu": "MHz", "memory": "MB of memory", "disk": "MB of disk"}
_ALLOCATED = [
    Metric(f"nomad.client.allocated.{key}", f"{unit} that jobs hold.") for key, unit in _UNITS.items()
]
_FREE = [Metric(f"nomad.client.unallocated.{key}", f"{unit} left for jobs.") for key, unit in _UNITS.items()]
_UPTIME = Metric("nomad.client.uptime", "Seconds since the machine started.")
# These three go by the fields of /v1/client/stats.
_MEMORY = {
    field: Metric(
        f"nomad.client.host.memory.{field.lower()}", f"The machine's {field.lower()} bytes of memory."
    )
    for field in ("Total", "Available", "Used", "Free")
}
_CORE = [
    ("TotalPercent", Metric("nomad.client.host.cpu.total", "Percent of the time that a core was busy.")),
    ("TotalPercent", Metric("nomad.client.host.cpu.total_percent", "The same, by its newer name.")),
    ("TotalTicks", Metric("nomad.client.host.cpu.total_ticks", "The MHz of a core that were used.")),
    ("User", Metric("nomad.client.host.cpu.user", "Percent of a core's time in user space.")),
    ("System", Metric("nomad.client.host.cpu.system", "Percent of a core's time in the kernel.")),
    ("Idle", Metric("nomad.client.host.cpu.idle", "Percent of the time that a core was idle.")),
]
_DISK = {
    "Size": Metric("nomad.client.host.disk.size", "A disk's bytes."),
    "Used": Metric("nomad.client.host.disk.used", "A disk's used bytes."),
    "Available": Metric("nomad.client.host.disk.available", "A disk's available bytes."),
    "UsedPercent": Metric("nomad.client.host.disk.used_percent", "Percent of a disk that is used."),
    "InodesUsedPercent": Metric("nomad.client.host.disk.inodes_percent", "Percent of its inodes in use."),
}


def node_labels(node: LocalNode) -> Labels:
    profile = node.profile
    return {
        "node_id": profile.id,
        "datacenter": profile.datacenter,
        "node_class": profile.node_class or "none",
        "node_pool": profile.pool,
        "node_status": "ready" if node.was_welcomed else "initializing",
        "node_scheduling_eligibility": "eligible" if node.is_eligible else "ineligible",
    }


def connection_rows(node: LocalNode) -> Iterator[Row]:
    delays = node.report_delays
    values = [(_CONNECTED, int(node.is_connected)), (_BACKLOG, delays.longest_wait() / SECOND)]
    yield Row({}, [*values, (_DELAY, delays.timings)])


def allocation_rows(profile: NodeProfile, runners: Sequence[Runner], labels: Labels) -> Iterator[Row]:
    stages, tasks, held = Counter[str](), Counter[str](), Capacity()
    for runner in runners:
        run, report = runner.run, runner.report
        if run.is_finished:
            stages["terminal"] += 1
        elif report and report.status == "running":
            stages["running"] += 1
        else:
            stages["blocked" if runner.held_by else "pending"] += 1
        if not (run.is_finished or run.assignment.stop):
            held += run.assignment.size
        tasks.update(task.state for task in (report.tasks.values() if report else ()))
        yield Row()
    yield Row(labels, [(metric, stages[stage]) for stage, metric in _ALLOCATIONS.items()])
    yield Row(labels, [(metric, tasks[state]) for state, metric in _TASKS.items()])
    for metrics, size in ((_ALLOCATED, held), (_FREE, profile.capacity + -profile.reserved + -held)):
        yield Row(labels, list(zip(metrics, (size.cpu, size.memory_mb, size.disk_mb), strict=True)))


def host_rows(usage: HostUsage, labels: Labels) -> Iterator[Row]:
    stats = host_usage_to_wire(usage)
    yield Row(labels, [(_UPTIME, stats["Uptime"])])
    yield Row(labels, [(metric, stats["Memory"][field]) for field, metric in _MEMORY.items()])
    for core in stats["CPU"]:
        yield Row({**labels, "cpu": core["CPU"]}, [(metric, core[field]) for field, metric in _CORE])
    # One device may be mounted many times.
    for device, disk in {each["Device"]: each for each in stats["DiskStats"]}.items():
        yield Row({**labels, "disk": device}, [(metric, disk[field]) for field, metric in _DISK.items()])
