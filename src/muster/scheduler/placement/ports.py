"""Gives a group its ports on one node. Ports collide by address, not by node."""

from collections.abc import Sequence
from itertools import chain

from muster.model.asked_ports import AskedPort
from muster.model.assignment import AssignedPort
from muster.model.moment import Random
from muster.model.node import NodeProfile, PortRanges
from muster.model.node_variables import target_reader
from muster.state.room import PortKey, Room

_OWN_ADDRESS = ("",)


def missing_network(host_network: str, node: NodeProfile) -> str:
    """In Nomad's words, or "" if the node has it."""
    name = target_reader(host_network)(node)
    if name is None:
        return f'invalid host network "{host_network}" template'
    return "" if _addresses(host_network, node) else f'missing host network "{name}"'


def assign_ports(
    room: Room, ports: Sequence[AskedPort], random: Random | None
) -> tuple[AssignedPort, ...] | str:
    """Or says why it cannot be done, which does not depend on `random`. The static ports come first."""
    assigned: list[AssignedPort] = []
    chosen: set[PortKey] = set()
    inner = {port.to for _, port in ports} if len(ports) > 1 else set()
    for task, port in ports:
        for address in _addresses(port.host_network or "default", room.profile):
            if value := _find(room, address, port.value, chosen, inner, random):
                to = value if port.to == -1 else port.to
                assigned.append(AssignedPort(port.label, value, address, to, task))
                chosen.add((address, value) if address else value)
                inner.add(value)
                break
        else:
            if port.value:
                return f"network: reserved port collision {port.label}={port.value}"
            return "network: dynamic port selection failed"
    return tuple(assigned)


def _addresses(host_network: str, node: NodeProfile) -> Sequence[str]:
    """With "" for the node's own."""
    if host_network == "default" and not node.host_networks:
        return _OWN_ADDRESS
    name = target_reader(host_network)(node)
    addresses = [each.address for each in node.host_networks if each.name == name]
    if not addresses and name == "default":
        return _OWN_ADDRESS
    return ["" if address == node.address else address for address in addresses]


def _find(
    room: Room, address: str, static: int, chosen: set[PortKey], inner: set[int], random: Random | None
) -> int:
    """0 if none is free.

    Two kinds are the last resort: a port that is still closing, since the start waits for it, and a number
    in `inner`, which another port of the allocation may have inside their one namespace.
    """
    node, taken = room.profile, room.ports
    spelt = address or node.address
    reserved = _reserved(node, spelt) if node.host_networks else node.reserved_ports
    low, end = (static, static + 1) if static else (node.min_dynamic_port, node.max_dynamic_port + 1)
    start = low + random.randrange(end - low) if random and end - low > 1 else low
    last_resort = 0
    for value in chain(range(start, end), range(low, start)):
        key = (address, value) if address else value
        # The node's own address may be one that was a host network's when the port was given out.
        if key in taken or key in chosen or (spelt, value) in taken:
            continue
        if reserved and any(first <= value <= last for first, last in reserved):
            continue
        if key not in room.closing_ports and value not in inner:
            return value
        if not last_resort or value not in inner:
            last_resort = value
    return last_resort


def _reserved(node: NodeProfile, address: str) -> PortRanges:
    networks = (each for each in node.host_networks if each.address == address)
    return (*node.reserved_ports, *(span for each in networks for span in each.reserved_ports))
