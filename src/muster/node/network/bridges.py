"""Finds this node's bridge, or a name and a subnet that collide with nothing on the host. It blocks."""

import socket
import sys
import zlib
from collections.abc import Collection, Iterator
from ipaddress import IPv4Address, IPv4Network
from pathlib import Path
from typing import NamedTuple

import psutil

from muster.drivers.driver import DriverError
from muster.node.network.settings import NetworkSettings

# They follow Nomad's 172.26.64.0/20, which stays free for a Nomad that makes its bridge later.
USUAL_SUBNETS = tuple(f"172.26.{third}.0/20" for third in range(80, 256, 16))


class Bridge(NamedTuple):
    name: str
    subnet: IPv4Network


def gateway_of(subnet: IPv4Network) -> str:
    return str(subnet[1])


def find_own(mac: str) -> tuple[str, IPv4Network | None]:
    """Its name is empty if there is none, and it has no subnet while it is half made."""
    for name, entries in psutil.net_if_addrs().items():
        if any(each.address == mac for each in entries):
            held = (each for each in entries if each.family == socket.AF_INET)
            return name, next((IPv4Network((each.address, each.netmask), False) for each in held), None)
    return "", None


def choose(settings: NetworkSettings) -> Bridge:
    """A usual name goes with one usual subnet, and the kernel lets only one agent have a name."""
    names, taken = {name for _, name in socket.if_nameindex()}, list(_networks_in_use())
    obstacles = []
    for number, usual in enumerate(USUAL_SUBNETS):
        bridge = Bridge(settings.name or f"muster{number}", IPv4Network(settings.subnet or usual))
        if clash := next((each for each in taken if _collides(bridge.subnet, each)), None):
            obstacles.append(
                f"the subnet {bridge.subnet} overlaps {clash.network} on {clash.interface}; "
                "set client.bridge_network_subnet to a free one"
            )
        elif bridge.name in names:
            obstacles.append(
                f'the interface "{bridge.name}" exists and is not this agent\'s; '
                "delete it if nothing uses it, or set client.bridge_network_name to a free name"
            )
        else:
            return bridge
    raise DriverError(obstacles[-1], is_recoverable=True)


def free_address(subnet: IPv4Network, leased: Collection[str], allocation_id: str) -> str:
    """Not the lowest, so that one which was just given up is seldom the next."""
    count, start = subnet.num_addresses - 3, zlib.crc32(allocation_id.encode())
    for step in range(count):
        if (address := str(subnet[2 + (start + step) % count])) not in leased:
            return address
    raise DriverError(
        f"all {count} addresses of the bridge's subnet {subnet} are in use", is_recoverable=True
    )


def interface_exists(name: str) -> bool:
    try:
        return socket.if_nametoindex(name) > 0
    except OSError:
        return False


class _InUse(NamedTuple):
    interface: str
    network: IPv4Network
    is_on_link: bool


def _collides(subnet: IPv4Network, used: _InUse) -> bool:
    """A wider route, such as the default or a VPN's half of all addresses, leaves room within it."""
    is_specific = used.network.prefixlen >= (8 if used.is_on_link else subnet.prefixlen)
    return is_specific and subnet.overlaps(used.network)


def _networks_in_use() -> Iterator[_InUse]:
    for name, entries in psutil.net_if_addrs().items():  # An interface that is down has no routes.
        for each in entries:
            if each.family == socket.AF_INET:
                yield _InUse(name, IPv4Network((each.address, each.netmask or 32), False), True)
    for row in map(str.split, Path("/proc/thread-self/net/route").read_text().splitlines()[1:]):
        target, gateway, mask = (int.from_bytes(bytes.fromhex(row[at]), sys.byteorder) for at in (1, 2, 7))
        yield _InUse(row[0], IPv4Network((IPv4Address(target), mask.bit_count()), False), not gateway)
