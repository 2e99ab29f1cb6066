"""The common forms of go-sockaddr templates, such as `{{ GetInterfaceIP "eth0" }}`."""

import ipaddress
import re
import shlex
import socket
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

_SUPPORTED = (
    'GetPrivateIP, GetPublicIP, GetInterfaceIP "NAME", or Get(All|Private|Public|Default)Interfaces piped '
    'through include or exclude ("name", "network", "type") and limit into attr ("address", "name")'
)


class Address(NamedTuple):
    interface: str
    ip: ipaddress.IPv4Address | ipaddress.IPv6Address


def render(text: str) -> str:
    """Raises ValueError with a message for the user."""
    return re.sub(r"\{\{-?(.*?)-?\}\}", lambda action: _evaluate(action[1].strip()), text).strip()


def private_ip() -> str:
    return next((str(address.ip) for address in _select("GetPrivateInterfaces")), "")


def loopback_interface() -> str:
    return next((address.interface for address in _addresses() if address.ip.is_loopback), "lo")


def _evaluate(action: str) -> str:
    match _stages(action):
        case [["GetPrivateIP" | "GetPublicIP" as name]]:
            found, attribute = _select(name.replace("IP", "Interfaces")), "address"
        case [["GetInterfaceIP", name]]:
            exact = [address for address in _addresses() if address.interface == name]
            found, attribute = exact or _filter(_addresses(), ["include", "name", name]), "address"
        case [[source], *filters, ["attr", "address" | "name" as attribute]]:
            found = _select(source)
            for stage in filters:
                found = _filter(found, stage)
        case _:
            raise _unsupported(action)
    if not found:
        raise ValueError(f"no address of this machine matches {{{{ {action} }}}}")
    return found[0].interface if attribute == "name" else str(found[0].ip)


def _stages(action: str) -> list[list[str]]:
    words = shlex.shlex(action, posix=True, punctuation_chars="|")
    words.quotes += "`"
    stages: list[list[str]] = [[]]
    for word in words:
        if word == "|":
            stages.append([])
        else:
            stages[-1].append(word)
    return stages


def _select(source: str) -> list[Address]:
    match source:
        case "GetAllInterfaces":
            return _addresses()
        case "GetPrivateInterfaces":
            return [one for one in _addresses() if not one.ip.is_global and not one.ip.is_loopback]
        case "GetPublicInterfaces":
            return [one for one in _addresses() if one.ip.is_global]
        case "GetDefaultInterfaces":
            return [one for one in _addresses() if one.interface in _default_route_interfaces()]
    raise _unsupported(source)


def _filter(addresses: list[Address], stage: list[str]) -> list[Address]:
    match stage:
        case ["limit", count] if count.isdecimal():
            return addresses[: int(count)]
        case ["include" | "exclude" as verb, "name" | "network" | "type" as selector, wanted]:
            return [one for one in addresses if _matches(one, selector, wanted) == (verb == "include")]
    raise _unsupported(" ".join(stage))


def _matches(address: Address, selector: str, wanted: str) -> bool:
    if selector == "network":
        return any(address.ip in ipaddress.ip_network(one, strict=False) for one in wanted.split("|"))
    if selector == "type":
        return not {"ip", f"ipv{address.ip.version}"}.isdisjoint(wanted.lower().split("|"))
    try:
        return re.search(wanted, address.interface) is not None
    except (re.error, RecursionError, OverflowError):
        raise ValueError(f'"{wanted}" is not a regular expression') from None


def _addresses() -> list[Address]:
    """Those of interfaces that are up: the default route's first, and IPv4 before IPv6."""
    states, preferred = psutil.net_if_stats(), _default_route_interfaces()
    addresses = [
        Address(name, ipaddress.ip_address(entry.address.partition("%")[0]))
        for name, entries in psutil.net_if_addrs().items()
        for entry in entries
        if entry.family in (socket.AF_INET, socket.AF_INET6) and (name not in states or states[name].isup)
    ]
    usable = (address for address in addresses if not address.ip.is_link_local)
    return sorted(usable, key=lambda address: (address.interface not in preferred, address.ip.version))


def _default_route_interfaces() -> list[str]:
    with suppress(OSError):
        routes = [line.split() for line in Path("/proc/net/route").read_text().splitlines()]
        return [route[0] for route in routes if route[1] == route[7] == "00000000"]
    return []


def _unsupported(part: str) -> ValueError:
    return ValueError(f"{part} is not supported in an address template; use {_SUPPORTED}")
