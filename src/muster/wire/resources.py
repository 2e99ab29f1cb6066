"""What an allocation was given, in both of the forms that Nomad's clients read."""

from typing import Any

from muster.model.assignment import Assignment
from muster.model.job import Group, Port
from muster.wire.values import without_empty

_NO_RESOURCES = {
    **dict.fromkeys(("CPU", "Cores", "DiskMB", "IOPS", "MemoryMB", "MemoryMaxMB", "SecretsMB"), 0),
    **dict.fromkeys(("Devices", "NUMA", "Networks")),
}


def allocated_resources(assignment: Assignment, group: Group, address: str) -> dict[str, Any]:
    ports = [
        without_empty(
            {"Label": port.label, "Value": assignment.port(port.label), "To": port.to, "HostIP": address}
        )
        for network in group.networks
        for port in (*network.reserved_ports, *network.dynamic_ports)
    ]
    return {
        "Tasks": {
            task.name: {
                "Cpu": {"CpuShares": task.resources.cpu, "ReservedCores": None},
                "Memory": {"MemoryMB": task.resources.memory_mb, "MemoryMaxMB": 0},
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
    return {
        "Resources": shared | {"CPU": size.cpu, "MemoryMB": size.memory_mb, "MemoryMaxMB": size.memory_mb},
        "SharedResources": shared,
        "TaskResources": {
            task.name: _NO_RESOURCES | {"CPU": task.resources.cpu, "MemoryMB": task.resources.memory_mb}
            for task in group.tasks
        },
    }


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
