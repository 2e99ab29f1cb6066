"""One key of Consul's key/value store."""

from msgspec import Struct


class KeyValue(Struct, frozen=True, kw_only=True, omit_defaults=True):
    key: str
    value: bytes = b""
    flags: int = 0
    session: str = ""  # The one that holds its lock.
    lock_index: int = 0
    create_index: int
    modify_index: int
