"""One IP address of one of a machine's network interfaces."""

from ipaddress import IPv4Interface, IPv6Interface
from typing import NamedTuple


class InterfaceAddress(NamedTuple):
    name: str
    address: IPv4Interface | IPv6Interface  # With its network.
    flags: tuple[str, ...]  # Go's names, such as "up" and "loopback".
    has_default_route: bool
