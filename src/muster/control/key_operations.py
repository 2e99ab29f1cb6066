"""What can be done to a key, alone or in a transaction. The messages are those that Consul's clients know."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from muster.control.key_draft import KeyDraft
from muster.control.lock_sessions import is_in_force
from muster.control.refusal import ConflictError, RefusedError
from muster.model.key_limits import MAX_KEY_BYTES
from muster.model.key_value import KeyValue

KeyVerb = Literal[
    "set", "cas", "lock", "unlock", "delete", "delete-cas", "delete-tree",
    "get", "get-or-empty", "get-tree", "check-index", "check-session", "check-not-exists",
]  # fmt: skip


class KeyOperation(Struct, frozen=True, kw_only=True):
    verb: KeyVerb
    key: str
    value: bytes = b""
    flags: int = 0
    index: int = 0
    session: str = ""


class InvalidSessionError(RefusedError):
    """A lock was asked for in the name of a session that has ended."""


def operate_on_key(draft: KeyDraft, operation: KeyOperation) -> list[KeyValue]:
    """Gives the keys that it read or wrote. A condition that does not hold raises ConflictError."""
    key, verb = operation.key, operation.verb
    if not key and verb != "delete-tree":
        raise RefusedError("Must provide key")
    if len(key.encode()) > MAX_KEY_BYTES:
        raise RefusedError(f"a key has at most {MAX_KEY_BYTES} bytes")
    known = draft.get(key)
    match verb:
        case "set" | "cas":
            if verb == "cas" and operation.index != (known.modify_index if known else 0):
                raise ConflictError(f'failed to set key "{key}", index is stale')
            # As in Consul, this leaves the holder in place and starts the count of locks again.
            return [_write(draft, operation, known.session if known else "", lock_index=0)]
        case "lock":
            return [_lock(draft, operation, known)]
        case "unlock":
            if not operation.session:
                raise RefusedError("missing session")
            if known is None or known.session != operation.session:
                raise ConflictError(
                    f'failed to unlock key "{key}", lock isn\'t held, or is held by another session'
                )
            return [_write(draft, operation, "", known.lock_index)]
        case "delete" | "delete-cas":
            if verb == "delete-cas" and known and known.modify_index != operation.index:
                raise ConflictError(f'failed to delete key "{key}", index is stale')
            draft.delete(key)
            return []
        case "delete-tree":
            draft.delete_under(key)
            return []
        case "get-tree":
            return draft.under(key)
        case "get-or-empty":
            return [known or KeyValue(key=key, create_index=0, modify_index=0)]
        case "check-not-exists":
            if known:
                raise ConflictError(f'key "{key}" exists')
            return []
        case "get" | "check-index" | "check-session":
            return [_checked(operation, known)]


def _checked(operation: KeyOperation, known: KeyValue | None) -> KeyValue:
    key, verb = operation.key, operation.verb
    if known is None:
        attempt = "" if verb == "get" else f"failed to {verb.replace('-', ' ')}, "
        raise ConflictError(f'{attempt}key "{key}" doesn\'t exist')
    if verb == "check-index" and known.modify_index != operation.index:
        raise ConflictError(
            f'failed index check for key "{key}", '
            f"current modify index {known.modify_index} != {operation.index}"
        )
    if verb == "check-session" and known.session != operation.session:
        raise ConflictError(
            f'failed session check for key "{key}", '
            f'current session "{known.session}" != "{operation.session[:80]}"'
        )
    return known


def _lock(draft: KeyDraft, operation: KeyOperation, known: KeyValue | None) -> KeyValue:
    key, session = operation.key, operation.session
    if not session:
        raise RefusedError("missing session")
    if (delay := draft.state.lock_delays.get(key)) and is_in_force(delay, draft.moment):
        raise ConflictError(f'failed to lock key "{key}" due to lock delay')
    if session not in draft.state.lock_sessions:
        raise InvalidSessionError(f'invalid session "{session[:80]}"')
    if known and known.session not in ("", session):
        raise ConflictError(f'failed to lock key "{key}", lock is already held')
    return _write(draft, operation, session, known.lock_index + (not known.session) if known else 1)


def _write(draft: KeyDraft, operation: KeyOperation, session: str, lock_index: int) -> KeyValue:
    """Writing what is there already changes nothing, so it wakes nobody."""
    if operation.key.startswith("/"):
        raise RefusedError("a key must not begin with a slash: Consul's clients could not read it")
    known, index = draft.get(operation.key), draft.moment.index
    record = KeyValue(
        key=operation.key,
        value=operation.value,
        flags=operation.flags,
        session=session,
        lock_index=lock_index,
        create_index=known.create_index if known else index,
        modify_index=index,
    )
    if known and replace(known, modify_index=index) == record:
        return known
    draft.put(record)
    return record
