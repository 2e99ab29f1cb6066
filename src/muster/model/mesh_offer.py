"""What a service in the catalog says of its part in the mesh, and the names under which that finds it."""

from typing import Any, Literal, get_args

import msgspec
from msgspec import Struct

OfferKind = Literal["", "connect-proxy", "ingress-gateway"]

Way = Literal["service", "connect", "ingress"]
"""What a name finds: its own instances, those that take the mesh's calls for it, or the gateways to it."""
WAYS: tuple[Way, ...] = get_args(Way)


class OfferedUpstream(Struct, frozen=True, kw_only=True, omit_defaults=True):
    name: str
    local_address: str = ""
    local_port: int = 0
    config: str = ""  # See `config_text`.


class OfferedPath(Struct, frozen=True, kw_only=True, omit_defaults=True):
    path: str
    protocol: str = ""
    local_port: int = 0
    listener_port: int = 0


class OfferedProxy(Struct, frozen=True, kw_only=True, omit_defaults=True):
    destination_name: str
    destination_id: str = ""
    local_address: str = ""
    local_port: int = 0
    upstreams: tuple[OfferedUpstream, ...] = ()
    exposed_paths: tuple[OfferedPath, ...] = ()
    config: str = ""  # See `config_text`.


def config_text(config: dict[str, Any]) -> str:
    """As JSON, or empty. Only the proxy knows its shape, and a text can always be stored."""
    return msgspec.json.encode(config, order="sorted").decode() if config else ""


def page_key(name: str, way: Way = "service") -> str:
    """Names match in any case of letters. So a key with capitals is never that of a service."""
    return name.lower() if way == "service" else f"{way.upper()} {name.lower()}"


def subject_of_page(key: str) -> tuple[str, Way]:
    way, _, name = key.partition(" ")
    if way == "CONNECT":
        return name, "connect"
    return (name, "ingress") if way == "INGRESS" else (key, "service")
