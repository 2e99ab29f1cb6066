"""A node as Nomad's API returns it. Its secret's digest is never shown."""

from typing import Any

from muster.model.drain import Drain
from muster.model.driver import DriverHealth
from muster.model.node import HEALTHY, HostNetwork, Node, health_in_words
from muster.text.duration import SECOND
from muster.text.ranges import format_ranges
from muster.wire.node_resources import node_resources
from muster.wire.values import timestamp


def node_stub(node: Node, *, with_resources: bool, with_os: bool) -> dict[str, Any]:
    profile = node.profile
    return {
        **_common(node),
        "Address": profile.address,
        "Version": profile.attributes.get("muster.version", ""),
        **(node_resources(profile) if with_resources else {}),
        **({"Attributes": {"os.name": profile.attributes.get("os.name", "")}} if with_os else {}),
    }


def node_to_wire(node: Node) -> dict[str, Any]:
    profile = node.profile
    events = [
        {
            "Message": event.message,
            "Subsystem": event.subsystem,
            "Details": {"driver": event.driver} if event.driver else None,
            "Timestamp": _to_the_second(event.time),
            "CreateIndex": event.index,
        }
        for event in node.events
    ]
    return {
        **_common(node),
        **node_resources(profile),
        "HTTPAddr": profile.http_address,
        "TLSEnabled": profile.has_https,
        "SecretID": "",
        "Attributes": profile.attributes,
        "Meta": profile.meta,
        "Links": {},
        "Events": events,
        "StatusUpdatedAt": node.status_time // SECOND,
        "DrainStrategy": _drain_strategy(node.drain) if node.drain and node.is_draining else None,
        "HostNetworks": {each.name: _host_network(each) for each in profile.host_networks} or None,
        "CSIControllerPlugins": {},
        "CSINodePlugins": {},
        "GCVolumesOnNodeGC": False,
        "NodeMaxAllocs": profile.max_allocations,
    }


def _common(node: Node) -> dict[str, Any]:
    profile = node.profile
    return {
        "ID": profile.id,
        "Name": profile.name,
        "Datacenter": profile.datacenter,
        "NodeClass": profile.node_class,
        "NodePool": profile.pool,
        "Status": node.shown_status,
        "StatusDescription": "",
        "SchedulingEligibility": "eligible" if node.is_eligible else "ineligible",
        "Drain": node.is_draining,
        "LastDrain": _last_drain(node.drain) if node.drain else None,
        "Drivers": {name: _driver(node, name) for name in profile.drivers},
        "HostVolumes": {
            each.name: {"Name": each.name, "Path": each.path, "ReadOnly": each.is_read_only, "ID": ""}
            for each in profile.host_volumes
        },
        "CreateIndex": node.create_index,
        "ModifyIndex": node.modify_index,
    }


def _driver(node: Node, name: str) -> dict[str, Any]:
    health = node.profile.health.get(name, DriverHealth())
    words = health_in_words(health)
    changes = (event.time for event in node.events if event.driver == name)
    return {
        "Attributes": health.attributes | {f"driver.{name}": "true"} if health.is_detected else None,
        "Detected": health.is_detected,
        "Healthy": words == HEALTHY,
        "HealthDescription": words,
        "UpdateTime": timestamp(max(changes, default=node.status_time)),
    }


def _drain_strategy(drain: Drain) -> dict[str, Any]:
    return {
        "Deadline": drain.deadline,
        "ForceDeadline": timestamp(drain.force_time),
        "IgnoreSystemJobs": drain.ignore_system_jobs,
        "StartedAt": timestamp(drain.start_time),
    }


def _last_drain(drain: Drain) -> dict[str, Any]:
    return {
        "Status": drain.status,
        "StartedAt": _to_the_second(drain.start_time),
        "UpdatedAt": _to_the_second(drain.update_time),
        "Meta": drain.meta or None,
        "AccessorID": "",
    }


def _host_network(network: HostNetwork) -> dict[str, Any]:
    return {
        "Name": network.name,
        "CIDR": network.cidr,
        "Interface": network.interface,
        "ReservedPorts": format_ranges(network.reserved_ports),
    }


def _to_the_second(time: int) -> str | None:
    return timestamp(time - time % SECOND)
