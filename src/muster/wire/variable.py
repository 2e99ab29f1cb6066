"""Variables and the cluster's keys, to and from Nomad's JSON."""

from typing import Any

from msgspec import Struct, field

from muster.model.cluster_key import ClusterKey
from muster.model.variable import Variable, VariableKey, VariableLock
from muster.text.duration import HOUR, SECOND, format_duration, parse_duration
from muster.wire.decode import InputError

KEY_ALGORITHM = "aes256-gcm"
_MAX_LOCK_ID_CHARACTERS = 128


class LockBody(Struct, frozen=True, kw_only=True, rename="pascal"):
    id: str = field(default="", name="ID")
    # Nomad's clients write a duration as nanoseconds or as text.
    ttl: Any = field(default=0, name="TTL")
    lock_delay: Any = 0


class VariableBody(Struct, frozen=True, kw_only=True, rename="pascal"):
    namespace: str = ""
    items: dict[str, str] = {}
    lock: LockBody = LockBody()


def variable_to_wire(
    variable: Variable, items: dict[str, str] | None = None, *, shows_lock: bool = False
) -> dict[str, Any]:
    document = absent_variable_to_wire(variable.key) | {
        "CreateIndex": variable.create_index,
        "CreateTime": variable.create_time,
        "ModifyIndex": variable.modify_index,
        "ModifyTime": variable.modify_time,
    }
    if items:
        document["Items"] = items
    if shows_lock and (lock := variable.lock):
        times = {"TTL": format_duration(lock.ttl), "LockDelay": format_duration(lock.delay)}
        document["Lock"] = times | {"ID": lock.id}
    return document


def absent_variable_to_wire(key: VariableKey) -> dict[str, Any]:
    zeros = dict.fromkeys(("CreateIndex", "CreateTime", "ModifyIndex", "ModifyTime"), 0)
    return {"Namespace": key[0], "Path": key[1], **zeros}


def lock_from_wire(body: LockBody, new_id: str) -> VariableLock:
    ttl, delay = _duration("TTL", body.ttl), _duration("LockDelay", body.lock_delay)
    if not 10 * SECOND <= ttl <= 24 * HOUR:
        raise InputError("Lock.TTL must be between 10 seconds and 24 hours")
    if not 0 < delay <= 24 * HOUR:
        raise InputError("Lock.LockDelay must be positive, and at most 24 hours")
    if len(body.id) > _MAX_LOCK_ID_CHARACTERS:
        raise InputError(f"Lock.ID has at most {_MAX_LOCK_ID_CHARACTERS} characters")
    return VariableLock(id=body.id or new_id, ttl=ttl, delay=delay)


def cluster_key_to_wire(key: ClusterKey) -> dict[str, Any]:
    former = "rekeying" if key.is_rekeying else "inactive"
    return {
        "KeyID": key.id,
        "Algorithm": KEY_ALGORITHM,
        "State": "active" if key.is_active else "prepublished" if key.is_prepublished else former,
        "RootKeyID": key.root_key_id,
        "PublishTime": key.publish_time,
        "CreateTime": key.create_time,
        "CreateIndex": key.create_index,
        "ModifyIndex": key.modify_index,
    }


def _duration(name: str, value: object) -> int:
    try:
        nanoseconds = value if type(value) is int else parse_duration(str(value or "0s"))
    except ValueError:
        raise InputError(f'Lock.{name} must be a duration, such as "15s"') from None
    return nanoseconds or 15 * SECOND
