"""Sessions as Consul's API takes and gives them."""

from typing import cast, get_args

from muster.model.entry import SERF_CHECK
from muster.model.lock_session import Behavior, LockSession
from muster.text.duration import HOUR, SECOND
from muster.wire.consul.bodies import Body, Duration
from muster.wire.consul.entries import Document
from muster.wire.consul.fields import MAX_NAME_CHARACTERS, duration_in, name_in, refuse_unsupported
from muster.wire.decode import InputError, printable

MIN_TTL = 10 * SECOND
MAX_TTL = 24 * HOUR
MAX_CHECKS = 64
_MAX_TTL_CHARACTERS = 64
_SECONDS_BELOW = 1000  # A smaller bare number is a LockDelay in seconds, and a larger one in nanoseconds.


class TtlRangeError(InputError):
    """Its message is Consul's, from which clients read the range."""


class ServiceCheckBody(Body, frozen=True, kw_only=True):
    id: str = ""


class SessionBody(Body, frozen=True, kw_only=True):
    name: str = ""
    node: str = ""
    behavior: str = ""
    lock_delay: Duration = "15s"
    ttl: str = ""
    checks: tuple[str, ...] | None = None
    node_checks: tuple[str, ...] | None = None
    service_checks: tuple[ServiceCheckBody, ...] = ()


def wanted_session(body: SessionBody, default_node: str) -> LockSession:
    """Raises InputError."""
    refuse_unsupported(body)
    if len(body.name) > MAX_NAME_CHARACTERS:
        raise InputError(f"a session's Name has at most {MAX_NAME_CHARACTERS} characters")
    if body.behavior not in ("", *get_args(Behavior)):
        raise InputError(f"Invalid Behavior setting '{printable(body.behavior)}': write release or delete")
    if len(body.ttl) > _MAX_TTL_CHARACTERS:
        raise InputError(f'TTL "{printable(body.ttl)}" is too long to be a duration')
    ttl, delay = duration_in("TTL", body.ttl), duration_in("LockDelay", body.lock_delay)
    if ttl and not MIN_TTL <= ttl <= MAX_TTL:
        raise TtlRangeError(f"Invalid Session TTL '{ttl}', must be between [10s=24h0m0s]")
    node_checks, others = body.node_checks, body.checks or ()
    if node_checks is None:
        node_checks = () if body.checks == () else (SERF_CHECK,)
    if len(node_checks) + len(others) + len(body.service_checks) > MAX_CHECKS:
        raise InputError(f"a session has at most {MAX_CHECKS} checks")
    return LockSession(
        name=body.name,
        node=name_in("Node", body.node or default_node),
        behavior=cast(Behavior, body.behavior or "release"),
        lock_delay=delay * SECOND if isinstance(body.lock_delay, int) and delay < _SECONDS_BELOW else delay,
        ttl=ttl,
        ttl_text=body.ttl,
        node_checks=tuple(name_in("a check's id", each) for each in node_checks),
        other_checks=tuple(name_in("a check's id", each) for each in others if others != node_checks),
        service_checks=tuple(name_in("a service check's ID", each.id) for each in body.service_checks),
    )


def session_to_wire(session: LockSession) -> Document:
    return {
        "ID": session.id,
        "Name": session.name,
        "Node": session.node,
        "LockDelay": session.lock_delay,
        "Behavior": session.behavior,
        "TTL": session.ttl_text,
        "NodeChecks": session.node_checks,
        "ServiceChecks": [{"ID": each, "Namespace": ""} for each in session.service_checks] or None,
        **({"Checks": session.other_checks} if session.other_checks else {}),
        "CreateIndex": session.create_index,
        "ModifyIndex": session.create_index,
    }
