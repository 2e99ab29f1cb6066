"""This machine's network interfaces, as they are now."""

import ipaddress
import socket
from contextlib import suppress
from pathlib import Path

import psutil

from muster.model.interface import InterfaceAddress

_FLAGS = ("up", "broadcast", "loopback", "pointtopoint", "multicast", "running")


def interface_addresses() -> list[InterfaceAddress]:
    """In the system's order of interfaces. Blocks."""
    entries, states, default = psutil.net_if_addrs(), psutil.net_if_stats(), default_route_interface()
    found = []
    for _, name in sorted(socket.if_nameindex()):
        held = states[name].flags.replace("pointopoint", "pointtopoint").split(",") if name in states else []
        flags = tuple(flag for flag in _FLAGS if flag in held)
        for entry in entries.get(name, ()):
            if entry.family in (socket.AF_INET, socket.AF_INET6):
                ip = ipaddress.ip_address(entry.address.partition("%")[0])
                mask = entry.netmask
                bits = int(ipaddress.ip_address(mask)).bit_count() if mask else ip.max_prefixlen
                found.append(
                    InterfaceAddress(name, ipaddress.ip_interface((ip, bits)), flags, name == default)
                )
    return found


def default_route_interface() -> str:
    with suppress(OSError):
        routes = [line.split() for line in Path("/proc/thread-self/net/route").read_text().splitlines()]
        defaults = [(int(route[6]), route[0]) for route in routes if route[1] == route[7] == "00000000"]
        return min(defaults, default=(0, ""))[1]
    return ""
