"""A variable: secret items under a path."""

from typing import NamedTuple

from msgspec import Struct


class Sealed(NamedTuple):
    key_id: str
    items: bytes


class Variable(Struct, frozen=True, kw_only=True, omit_defaults=True):
    namespace: str
    path: str
    key_id: str
    sealed_items: bytes
    create_time: int
    modify_time: int
    create_index: int
    modify_index: int

    @property
    def key(self) -> tuple[str, str]:
        return (self.namespace, self.path)
