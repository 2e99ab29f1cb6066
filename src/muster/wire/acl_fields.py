"""The fields that Nomad's and Consul's JSON for ACLs have in common."""

import hashlib
import re
from collections.abc import Iterable
from datetime import datetime
from typing import Any

import msgspec
from msgspec import Struct, field

from muster.control.acl.links import Link
from muster.model.acl_policy import AclPolicy, Role
from muster.model.token import Token
from muster.state.state import State
from muster.text.duration import SECOND, parse_duration
from muster.wire.decode import MAX_INTEGER, InputError, printable

ZERO_TIME = "0001-01-01T00:00:00Z"

_TIME = re.compile(r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:\.(\d{1,9}))?(Z|[+-]\d\d:\d\d)", re.ASCII)


class LinkBody(Struct, frozen=True, kw_only=True, rename="pascal"):
    id: str = field(default="", name="ID")
    name: str = ""


def links_from_wire(bodies: Iterable[LinkBody]) -> tuple[Link, ...]:
    return tuple(Link(each.id, each.name) for each in bodies)


def role_links_to_wire(state: State, token: Token) -> list[dict[str, str]]:
    """Without those that have been deleted."""
    return [{"ID": role.id, "Name": role.name} for role in filter(None, map(state.roles.get, token.roles))]


def record_stamps(record: Token | AclPolicy | Role) -> dict[str, Any]:
    """The hash changes with every write, and tells nothing of a secret."""
    version = msgspec.json.encode((record.key, record.modify_index))
    return {
        "Hash": hashlib.sha256(version).digest(),
        "CreateIndex": record.create_index,
        "ModifyIndex": record.modify_index,
    }


def lifetime_from_wire(value: str | int) -> int:
    """Clients write a duration as nanoseconds or as text."""
    try:
        return value if isinstance(value, int) else parse_duration(value or "0")
    except ValueError as error:
        raise InputError(f"ExpirationTTL: {printable(str(error), 200)}") from None


def expiration_from_wire(text: str) -> int:
    """To the nanosecond, since an update sends back the time that it was given."""
    if text in ("", ZERO_TIME):
        return 0
    problem = f'ExpirationTime "{printable(text)}" is not a time such as "2030-01-31T12:00:00Z"'
    if not (match := _TIME.fullmatch(text)):
        raise InputError(problem)
    whole, fraction, zone = match.groups("")
    try:
        seconds = int(datetime.fromisoformat(whole + zone).timestamp())
    except (ValueError, OverflowError):
        raise InputError(problem) from None
    return min(max(seconds * SECOND + int(fraction.ljust(9, "0")), 1), MAX_INTEGER)
