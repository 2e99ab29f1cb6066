"""What -stats shows. The figures come from the node itself, so they may be out of reach."""

from muster.cli.formats import byte_size, span
from muster.cli.output import fields, records, say_section, warn
from muster.client.errors import ClientError
from muster.client.http import Json
from muster.client.nomad import NomadClient
from muster.text.duration import SECOND

_MEMORY_FIELDS = {"RSS": "RSS", "Cache": "Cache", "Swap": "Swap", "Usage": "Usage", "Max Usage": "MaxUsage"}


def say_task_usage(client: NomadClient, allocation: Json) -> None:
    if stats := _read(client, "allocation", allocation["ID"], "stats"):
        tasks = {name: task["ResourceUsage"] for name, task in sorted((stats.get("Tasks") or {}).items())}
        measured = {name for usage in tasks.values() for name in usage["MemoryStats"].get("Measured") or ()}
        listed = (
            {
                "Task": name,
                "CPU": f"{usage['CpuStats'].get('TotalTicks') or 0:.0f} MHz",
                "Percent": _percent(usage["CpuStats"].get("Percent")),
                **{
                    label: byte_size(usage["MemoryStats"].get(field) or 0)
                    for label, field in _MEMORY_FIELDS.items()
                    if label in measured
                },
            }
            for name, usage in tasks.items()
        )
        say_section("Resource Usage", records(listed, "The node has no figures for any task"))


def say_host_usage(client: NomadClient, node: Json) -> None:
    if not (stats := _read(client, "stats", node_id=node["ID"])):
        return
    memory = stats.get("Memory") or {}
    totals = {
        "Uptime": span((stats.get("Uptime") or 0) * SECOND),
        "CPU": f"{stats.get('CPUTicksConsumed') or 0:.0f} MHz",
        **{f"Memory {part}": byte_size(memory.get(part) or 0) for part in ("Total", "Used", "Available")},
    }
    say_section("Host Resource Usage", fields(totals))
    cores = (
        {"CPU": core["CPU"], **{part: _percent(core.get(part)) for part in ("User", "System", "Idle")}}
        for core in stats.get("CPU") or ()
    )
    say_section("CPU Stats", records(cores))
    disks = (
        {
            "Device": disk.get("Device"),
            "Mount Point": disk.get("Mountpoint"),
            **{part: byte_size(disk.get(part) or 0) for part in ("Size", "Used", "Available")},
            "Inodes Used": _percent(disk.get("InodesUsedPercent")),
        }
        for disk in stats.get("DiskStats") or ()
    )
    say_section("Disk Stats", records(disks))


def _read(client: NomadClient, *route: str, **query: str) -> Json:
    try:
        return client.get("client", *route, **query)
    except ClientError as error:
        warn(f"cannot read the usage: {error}")
        return None


def _percent(value: float | None) -> str:
    return f"{value or 0:.1f}%"
