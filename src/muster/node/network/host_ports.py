"""Finds who has a port already. Forwarding it would silently take their traffic. It blocks."""

import errno
import socket
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import IPv4Address

import psutil

from muster.drivers.driver import DriverError
from muster.model.network import PortMapping
from muster.node.network.firewall import Forward

_PROTOCOLS = {"TCP": socket.SOCK_STREAM, "UDP": socket.SOCK_DGRAM}


def require_free(ports: Iterable[PortMapping], forwards: list[Forward]) -> None:
    for port in ports:
        named = _named(port)
        if ":" in port.address:
            raise DriverError(f"{named} is on an IPv6 address, and a bridge network has only IPv4")
        if obstacle := _obstacle(port, forwards):
            raise DriverError(f"{named} is already in use on the host: {obstacle}", is_recoverable=True)


def find_taken(ports: Iterable[PortMapping]) -> str:
    """The first that a process of the host has, in words, or ""."""
    for port in ports:
        if obstacle := _obstacle(port, []):
            return f"{_named(port)} is in use: {obstacle}"
    return ""


def _named(port: PortMapping) -> str:
    return f'port "{port.label}" ({port.address}:{port.value})'


def _obstacle(port: PortMapping, forwards: list[Forward]) -> str:
    for protocol, kind in _PROTOCOLS.items():
        if _is_bound(port, kind):
            return f"{_holder(port, kind)} has it for {protocol}"
    for each in forwards:
        if each.port == port.value and IPv4Address(port.address) in each.addresses:
            return f"the firewall's chain {each.chain} leads it to {each.target}"
    return ""


def _is_bound(port: PortMapping, kind: socket.SocketKind) -> bool:
    with socket.socket(socket.AF_INET6 if ":" in port.address else socket.AF_INET, kind) as trial:
        # Connections that linger after their close are nobody's.
        trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, kind == socket.SOCK_STREAM)
        try:
            trial.bind((port.address, port.value))
        except OSError as error:
            return error.errno == errno.EADDRINUSE
    return False


def _holder(port: PortMapping, kind: socket.SocketKind) -> str:
    places = [(address, port.value) for address in (port.address, "0.0.0.0", "::")]
    with suppress(psutil.Error, OSError):
        for each in psutil.net_connections():
            if each.pid and each.type == kind and each.laddr in places:
                return f"{psutil.Process(each.pid).name()} (pid {each.pid})"
    return "another program"
