"""This machine's network interfaces, as they are now."""

import ipaddress
import socket
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from muster.model.interface import InterfaceAddress

_FLAGS = ("up", "broadcast", "loopback", "pointtopoint", "multicast", "running")


def interface_addresses() -> list[InterfaceAddress]:
    """In the system's order of interfaces. Blocks."""
    states, default = psutil.net_if_stats(), default_route_interface()
    entries: defaultdict[str, list[Any]] = defaultdict(list)
    for label, labelled in psutil.net_if_addrs().items():
        entries[label.partition(":")[0]] += labelled  # An address that is labelled "eth0:1" is eth0's.
    found = []
    for _, name in sorted(socket.if_nameindex()):
        held = states[name].flags.replace("pointopoint", "pointtopoint").split(",") if name in states else []
        flags = tuple(flag for flag in _FLAGS if flag in held)
        for entry in entries[name]:
            if entry.family in (socket.AF_INET, socket.AF_INET6):
                ip = ipaddress.ip_address(entry.address.partition("%")[0])
                mask = entry.netmask
                bits = int(ipaddress.ip_address(mask)).bit_count() if mask else ip.max_prefixlen
                found.append(
                    InterfaceAddress(name, ipaddress.ip_interface((ip, bits)), flags, name == default)
                )
    return found


def default_route_interface() -> str:
    """IPv4's, or on a machine that has none, IPv6's."""
    return next(iter(default_routes().values()), "")


def default_routes() -> dict[str, str]:
    """The interface for "IPv4" and for "IPv6", in that order, where there is one."""
    four = [(int(row[6]), row[0]) for row in _routes("route") if row[1] == row[7] == "00000000"]
    # The kernel keeps a default route on loopback, which rejects everything.
    six = [(int(row[5], 16), row[9]) for row in _routes("ipv6_route") if row[1] == "00" and row[9] != "lo"]
    return {version: min(found)[1] for version, found in (("IPv4", four), ("IPv6", six)) if found}


def _routes(table: str) -> list[list[str]]:
    with suppress(OSError):
        return [line.split() for line in Path("/proc/thread-self/net", table).read_text().splitlines()]
    return []
