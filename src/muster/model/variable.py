"""A variable: secret items under a path."""

from typing import NamedTuple

from msgspec import Struct

VariableKey = tuple[str, str]  # A namespace and a path.


class Sealed(NamedTuple):
    key_id: str
    items: bytes


class VariableLock(Struct, frozen=True, kw_only=True):
    id: str  # Whoever knows it holds the lock.
    ttl: int
    delay: int


class Variable(Struct, frozen=True, kw_only=True, omit_defaults=True):
    namespace: str
    path: str
    key_id: str
    sealed_items: bytes
    lock: VariableLock | None = None
    create_time: int
    modify_time: int
    create_index: int
    modify_index: int

    @property
    def key(self) -> VariableKey:
        return (self.namespace, self.path)
