"""One key of Consul's key/value store, and what is remembered of keys."""

from typing import ClassVar

from msgspec import Struct


class KeyValue(Struct, frozen=True, kw_only=True, omit_defaults=True):
    key: str
    value: bytes = b""
    flags: int = 0
    session: str = ""  # The one that holds its lock.
    lock_index: int = 0
    create_index: int
    modify_index: int


class DeletedKey(Struct, frozen=True, kw_only=True):
    """Keeps the index of the key, and of each prefix of it, from going backwards."""

    key: str
    index: int


class KeyFloor(Struct, frozen=True, kw_only=True):
    """The latest deletion that is no longer remembered. It might have been of any key."""

    key: ClassVar[str] = "floor"

    index: int


class LockDelay(Struct, frozen=True, kw_only=True):
    """The key's holder lost its session, and may not know yet. Nobody acquires the key meanwhile."""

    key: str
    until: int  # Nanoseconds since 1970.
