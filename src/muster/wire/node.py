"""A node as Nomad's API returns it. Its secret's digest is never shown."""

from typing import Any

from muster.model.node import Node, NodeProfile
from muster.text.duration import SECOND
from muster.wire.values import timestamp, without_empty

_NOTHING_RESERVED = {
    "Cpu": {"CpuShares": 0, "ReservedCpuCores": None},
    "Memory": {"MemoryMB": 0},
    "Disk": {"DiskMB": 0},
    "Networks": {"ReservedHostPorts": ""},
}


def node_stub(node: Node, *, with_resources: bool, with_os: bool) -> dict[str, Any]:
    profile = node.profile
    return {
        **_common(node),
        "Address": profile.address,
        "Version": profile.attributes.get("muster.version", ""),
        **(_resources(profile) if with_resources else {}),
        **({"Attributes": {"os.name": profile.attributes.get("os.name", "")}} if with_os else {}),
    }


def node_to_wire(node: Node) -> dict[str, Any]:
    profile = node.profile
    events = [
        {
            "Message": event.message,
            "Subsystem": "Cluster",
            "Details": None,
            "Timestamp": timestamp(event.time - event.time % SECOND),
            "CreateIndex": event.index,
        }
        for event in node.events
    ]
    return {
        **_common(node),
        **_resources(profile),
        "HTTPAddr": profile.http_address,
        "TLSEnabled": False,
        "SecretID": "",
        "Attributes": profile.attributes,
        "Meta": profile.meta,
        "Links": {},
        "Events": events,
        "StatusUpdatedAt": node.status_time // SECOND,
        "DrainStrategy": None,
        "HostNetworks": None,
        "CSIControllerPlugins": {},
        "CSINodePlugins": {},
        "GCVolumesOnNodeGC": False,
        "NodeMaxAllocs": 0,
    }


def _common(node: Node) -> dict[str, Any]:
    profile = node.profile
    drivers = {
        driver: {
            "Attributes": {f"driver.{driver}": "true"},
            "Detected": True,
            "Healthy": True,
            "HealthDescription": "Healthy",
            "UpdateTime": timestamp(node.status_time),
        }
        for driver in profile.drivers
    }
    return {
        "ID": profile.id,
        "Name": profile.name,
        "Datacenter": profile.datacenter,
        "NodeClass": "",
        "NodePool": "default",
        "Status": node.status,
        "StatusDescription": "",
        "SchedulingEligibility": "eligible",
        "Drain": False,
        "LastDrain": None,
        "Drivers": drivers,
        "HostVolumes": {},
        "CreateIndex": node.create_index,
        "ModifyIndex": node.modify_index,
    }


def _resources(profile: NodeProfile) -> dict[str, Any]:
    capacity = profile.capacity
    cidr = f"{profile.address}/{128 if ':' in profile.address else 32}"
    network = {"Mode": "host", "Device": profile.interface, "IP": profile.address, "CIDR": cidr}
    return {
        "NodeResources": {
            "Cpu": {"CpuShares": capacity.cpu},
            "Memory": {"MemoryMB": capacity.memory_mb},
            "Disk": {"DiskMB": capacity.disk_mb},
            "Networks": [without_empty(network)],
            "Devices": None,
            "MinDynamicPort": profile.min_dynamic_port,
            "MaxDynamicPort": profile.max_dynamic_port,
        },
        "ReservedResources": _NOTHING_RESERVED,
    }
