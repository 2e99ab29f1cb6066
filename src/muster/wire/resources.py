"""What an allocation was given, in both of the forms that Nomad's clients read."""

from typing import Any

from muster.model.assignment import Assignment
from muster.model.job import Group
from muster.model.network import Port
from muster.model.task import Task
from muster.wire.values import without_empty

_NO_RESOURCES = {
    **dict.fromkeys(("CPU", "Cores", "DiskMB", "IOPS", "MemoryMB", "MemoryMaxMB", "SecretsMB"), 0),
    **dict.fromkeys(("Devices", "NUMA", "Networks")),
}


def allocated_resources(assignment: Assignment, group: Group, address: str) -> dict[str, Any]:
    ports = [
        without_empty(
            {
                "Label": port.label,
                "Value": assignment.port(port.label),
                "To": port.to,
                "HostIP": assignment.address(port.label) or address,
            }
        )
        for network in group.networks
        for port in (*network.reserved_ports, *network.dynamic_ports)
    ]
    return {
        "Tasks": {
            task.name: {
                "Cpu": {
                    "CpuShares": _cpu(assignment, group, task),
                    "ReservedCores": assignment.cores.get(task.name),
                },
                "Memory": {
                    "MemoryMB": task.resources.memory_mb,
                    "MemoryMaxMB": _memory_max(assignment, task),
                },
                "Devices": None,
                "Networks": None,
            }
            for task in group.tasks
        },
        "TaskLifecycles": {task.name: task.lifecycle for task in group.tasks},
        "Shared": {
            "DiskMB": assignment.size.disk_mb,
            "Networks": _networks(assignment, group, address),
            "Ports": ports or None,
        },
    }


def legacy_resources(assignment: Assignment, group: Group, address: str) -> dict[str, Any]:
    size = assignment.size
    shared = _NO_RESOURCES | {"DiskMB": size.disk_mb, "Networks": _networks(assignment, group, address)}
    tasks = {
        task.name: {
            "CPU": _cpu(assignment, group, task),
            "Cores": len(assignment.cores.get(task.name, ())),
            "MemoryMB": task.resources.memory_mb,
            "MemoryMaxMB": _memory_max(assignment, task),
        }
        for task in group.tasks
    }
    total = {
        "CPU": size.cpu,
        "Cores": sum(each["Cores"] for each in tasks.values()),
        "MemoryMB": size.memory_mb,
        "MemoryMaxMB": sum(max(each["MemoryMB"], each["MemoryMaxMB"]) for each in tasks.values()),
    }
    return {
        "Resources": shared | total,
        "SharedResources": shared,
        "TaskResources": {name: _NO_RESOURCES | each for name, each in tasks.items()},
    }


def _cpu(assignment: Assignment, group: Group, task: Task) -> int:
    """Cores count for what they did when they were assigned: all of the size that no other task has."""
    if not (cores := assignment.cores.get(task.name)):
        return task.resources.cpu
    shared = sum(each.resources.cpu for each in group.tasks if not assignment.cores.get(each.name))
    return (assignment.size.cpu - shared) * len(cores) // sum(map(len, assignment.cores.values()))


def _memory_max(assignment: Assignment, task: Task) -> int:
    return task.resources.memory_max_mb if assignment.oversubscribes else 0


def _networks(assignment: Assignment, group: Group, address: str) -> list[dict[str, Any]] | None:
    def given(port: Port) -> dict[str, Any]:
        value = assignment.port(port.label)
        return without_empty(
            {"Label": port.label, "Value": value, "To": port.to, "HostNetwork": port.host_network}
        )

    networks = [
        {
            "Mode": network.mode,
            "IP": address,
            "ReservedPorts": [given(port) for port in network.reserved_ports],
            "DynamicPorts": [given(port) for port in network.dynamic_ports],
        }
        for network in group.networks
    ]
    return [without_empty(network) for network in networks] or None
