"""What a node has and what it keeps from jobs, as Nomad's API returns them."""

from typing import Any

from muster.model.node import HostNetwork, NodeProfile
from muster.text.ranges import format_ranges
from muster.wire.values import without_empty


def node_resources(profile: NodeProfile) -> dict[str, Any]:
    capacity, reserved = profile.capacity, profile.reserved
    cidr = f"{profile.address}/{128 if ':' in profile.address else 32}"
    network = {"Mode": "host", "Device": profile.interface, "IP": profile.address, "CIDR": cidr}
    return {
        "NodeResources": {
            "Cpu": {
                "CpuShares": capacity.cpu,
                "ReservableCpuCores": profile.cores or None,
                "TotalCpuCores": len(profile.cores),
            },
            "Processors": {"Topology": _topology(profile)},
            "Memory": {"MemoryMB": capacity.memory_mb},
            "Disk": {"DiskMB": capacity.disk_mb},
            "Networks": [without_empty(network)],
            "NodeNetworks": _interfaces(profile),
            "Devices": None,
            "MinDynamicPort": profile.min_dynamic_port,
            "MaxDynamicPort": profile.max_dynamic_port,
        },
        "ReservedResources": {
            "Cpu": {"CpuShares": reserved.cpu, "ReservedCpuCores": profile.reserved_cores or None},
            "Memory": {"MemoryMB": reserved.memory_mb},
            "Disk": {"DiskMB": reserved.disk_mb},
            "Networks": {"ReservedHostPorts": format_ranges(profile.reserved_ports)},
        },
    }


def _topology(profile: NodeProfile) -> dict[str, Any]:
    """The scheduler knows of one socket, whose cores are all alike."""
    alike = {
        "BaseSpeed": profile.core_mhz,
        "Grade": True,
        **dict.fromkeys(("GuessSpeed", "MaxSpeed", "NodeID", "SocketID"), 0),
    }
    disabled = dict.fromkeys(profile.cores, False) | dict.fromkeys(profile.reserved_cores, True)
    return {
        "Cores": [{"ID": core, "Disable": disabled[core], **alike} for core in sorted(disabled)],
        "Nodes": [0],
        "Distances": None,
        "OverrideTotalCompute": profile.capacity.cpu,
        "OverrideWitholdCompute": profile.reserved.cpu,
    }


def _interfaces(profile: NodeProfile) -> list[dict[str, Any]]:
    own = HostNetwork(name="default", address=profile.address, interface=profile.interface)
    addresses: dict[str, list[dict[str, str]]] = {}
    for network in {each.name: each for each in (own, *profile.host_networks)}.values():
        addresses.setdefault(network.interface, []).append(
            {
                "Alias": network.name,
                "Address": network.address,
                "Family": "ipv6" if ":" in network.address else "ipv4",
                "Gateway": "",
                "ReservedPorts": format_ranges(network.reserved_ports),
            }
        )
    return [
        {"Mode": "host", "Device": device, "Addresses": held, "MacAddress": "", "Speed": 0}
        for device, held in addresses.items()
    ]
