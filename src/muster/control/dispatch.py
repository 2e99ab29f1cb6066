"""Dispatches parameterized jobs."""

from collections.abc import Collection

from msgspec import Struct
from msgspec.structs import replace

from muster.control.jobs import launch_child, require_registration_allowed
from muster.control.refusal import NotFoundError, RefusedError
from muster.model.job import JobKey
from muster.model.job_entry import JobEntry
from muster.model.launch import Parameterized
from muster.model.moment import Moment, new_id
from muster.state.changes import Changes
from muster.state.state import State
from muster.text.duration import SECOND

MAX_PAYLOAD_BYTES = 16 * 1024
MAX_PREFIX_CHARACTERS = 128
MAX_TOKEN_CHARACTERS = 1024


class Dispatch(Struct, frozen=True, kw_only=True):
    meta: dict[str, str] = {}
    payload: bytes = b""
    idempotency_token: str = ""
    id_prefix: str = ""
    priority: int = 0  # 0 is the parent's.


def dispatch_job(
    state: State, moment: Moment, key: JobKey, order: Dispatch, *, is_privileged: bool = False
) -> Changes:
    """Changes nothing if a child with the order's token exists. Its refusals begin as Nomad's do."""
    require_registration_allowed(state, is_privileged=is_privileged)
    parent = state.job(key)
    if parent is None:
        raise NotFoundError("parameterized job not found")
    if parent.parameterized_job is None or parent.dispatched:
        raise RefusedError(f'Specified job "{parent.id}" is not a parameterized job')
    if parent.stop:
        raise RefusedError(f'Specified job "{parent.id}" is stopped')
    _check_limits(order)
    _check_parameters(order, parent.parameterized_job)
    if dispatched_before(state, key, order.idempotency_token):
        return Changes()
    stem = "-".join(filter(None, (f"{parent.id}/dispatch", order.id_prefix, str(moment.time // SECOND))))
    while (parent.namespace, child_id := f"{stem}-{new_id(moment.random)[:8]}") in state.jobs:
        pass
    child = replace(
        parent,
        dispatched=True,
        dispatch_idempotency_token=order.idempotency_token,
        payload=order.payload,
        meta=parent.meta | order.meta,
        priority=order.priority or parent.priority,
    )
    return launch_child(state, moment, child, child_id, "job-register")


def dispatched_before(state: State, key: JobKey, token: str) -> JobEntry | None:
    children = state.jobs.by("parent", key) if token else ()
    return next((each for each in children if each.idempotency_token == token), None)


def _check_limits(order: Dispatch) -> None:
    if len(order.payload) > MAX_PAYLOAD_BYTES:
        raise RefusedError(f"Payload exceeds maximum size; {len(order.payload)} > {MAX_PAYLOAD_BYTES}")
    if not 0 <= order.priority <= 100:
        raise RefusedError("dispatch job priority must be between [1, 100]")
    prefix = order.id_prefix
    if len(prefix) > MAX_PREFIX_CHARACTERS or " " in prefix or not prefix.isprintable():
        raise RefusedError(
            f"IdPrefixTemplate becomes part of a job's id: it has at most {MAX_PREFIX_CHARACTERS} "
            "characters, and no space or control character"
        )
    if len(order.idempotency_token) > MAX_TOKEN_CHARACTERS:
        raise RefusedError(f"an idempotency token has at most {MAX_TOKEN_CHARACTERS} characters")


def _check_parameters(order: Dispatch, rules: Parameterized) -> None:
    if rules.payload == "required" and not order.payload:
        raise RefusedError("Payload is not provided but required by parameterized job")
    if rules.payload == "forbidden" and order.payload:
        raise RefusedError("Payload provided but forbidden by parameterized job")
    if unknown := order.meta.keys() - {*rules.meta_required, *rules.meta_optional}:
        raise RefusedError(f"Dispatch request included unpermitted metadata keys: {_listed(unknown)}")
    if missing := {*rules.meta_required} - order.meta.keys():
        raise RefusedError(f"Dispatch did not provide required meta keys: {_listed(missing)}")
    if broken := [key for key, value in order.meta.items() if "\0" in value]:
        raise RefusedError(
            f"no variable can hold a NUL character, as these meta values do: {_listed(broken)}"
        )


def _listed(keys: Collection[str]) -> str:
    shown = (key if key.isprintable() else ascii(key) for key in sorted(keys)[:20])
    return f"[{' '.join(key[:80] for key in shown)}{' ...' if len(keys) > 20 else ''}]"
