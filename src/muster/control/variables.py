"""Writing, deleting and locking variables. Their items arrive here already sealed."""

import re
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from muster.control.refusal import ConflictError, NotFoundError, RefusedError
from muster.model.moment import Moment
from muster.model.variable import Sealed, Variable, VariableKey, VariableLock
from muster.state.changes import Changes
from muster.state.state import State

MAX_ITEMS_BYTES = 64 * 1024

_PATH = re.compile(r"[a-zA-Z0-9_~/-]{1,128}")
_OPEN_TO_USERS = re.compile(r"nomad/((jobs|sentinel)(/.*)?|job-templates/[^/]*)")


class VariableConflictError(ConflictError):
    """`current` is what the caller has to know of. It is None if there is none, or another has the lock."""

    def __init__(self, current: Variable | None) -> None:
        super().__init__("the variable has changed, or is locked")
        self.current = current


def check_path(path: str) -> None:
    if not _PATH.fullmatch(path) or path.startswith("/") or "//" in path:
        raise RefusedError(
            f"invalid path {path[:200]!r}: a path has 1 to 128 letters, digits and the signs - _ ~ /, "
            "and no slash at its start or after another"
        )
    if path.partition("/")[0] == "nomad" and not _OPEN_TO_USERS.fullmatch(path):
        raise RefusedError(
            f'"{path}" is reserved: under "nomad", write to "nomad/jobs" and below, or to '
            '"nomad/job-templates/NAME"'
        )


def check_items(items: Mapping[str, str]) -> None:
    if (
        size := sum(len(name.encode()) + len(value.encode()) for name, value in items.items())
    ) > MAX_ITEMS_BYTES:
        raise RefusedError(f"variables are limited to 64KiB in total size, and this has {size:,} bytes")


def put_variable(
    state: State,
    moment: Moment,
    key: VariableKey,
    sealed: Sealed,
    *,
    expected_index: int | None = None,
    lock_id: str = "",
) -> Changes:
    current = _writable(state, key, expected_index, lock_id)
    return Changes([_written(state, moment, key, sealed, current.lock if current else None)])


def delete_variable(
    state: State, moment: Moment, key: VariableKey, *, expected_index: int | None = None
) -> Changes:
    current = _writable(state, key, expected_index, "")
    return Changes(delete=[current] if current else [])


def acquire_lock(
    state: State, moment: Moment, key: VariableKey, sealed: Sealed, lock: VariableLock
) -> Changes:
    _writable(state, key, None, lock.id)
    return Changes([_written(state, moment, key, sealed, lock)])


def release_lock(state: State, moment: Moment, key: VariableKey, lock_id: str) -> Changes:
    current = locked_variable(state, key)
    _writable(state, key, None, lock_id)
    return Changes([_unlocked(current, moment)])


def expire_locks(state: State, moment: Moment, overdue: Sequence[tuple[VariableKey, str]]) -> Changes:
    """Each is given with its lock's id."""
    found = ((state.variables.get(key), lock_id) for key, lock_id in overdue)
    return Changes(
        [_unlocked(each, moment) for each, lock_id in found if each and each.lock and each.lock.id == lock_id]
    )


def locked_variable(state: State, key: VariableKey) -> Variable:
    if (current := state.variables.get(key)) is None:
        raise NotFoundError("variable doesn't exist")
    if current.lock is None:
        raise ConflictError("variable doesn't hold a lock")
    return current


def _writable(state: State, key: VariableKey, expected_index: int | None, lock_id: str) -> Variable | None:
    current = state.variables.get(key)
    if expected_index not in (None, current.modify_index if current else 0):
        raise VariableConflictError(current)
    if current and current.lock and current.lock.id != lock_id:
        raise VariableConflictError(None)
    return current


def _written(
    state: State, moment: Moment, key: VariableKey, sealed: Sealed, lock: VariableLock | None
) -> Variable:
    namespace, path = key
    if namespace not in state.namespaces:
        raise RefusedError(f"nonexistent namespace {namespace[:200]!r}")
    current = state.variables.get(key)
    return Variable(
        namespace=namespace,
        path=path,
        key_id=sealed.key_id,
        sealed_items=sealed.items,
        lock=lock,
        create_time=current.create_time if current else moment.time,
        modify_time=moment.time,
        create_index=current.create_index if current else moment.index,
        modify_index=moment.index,
    )


def _unlocked(variable: Variable, moment: Moment) -> Variable:
    return replace(variable, lock=None, modify_time=moment.time, modify_index=moment.index)
