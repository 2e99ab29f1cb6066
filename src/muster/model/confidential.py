"""The base of records that hold a secret, so that no log line or error can show it by accident."""

from msgspec import Struct


class Confidential(Struct, frozen=True):
    def __repr__(self) -> str:
        return f"{type(self).__name__}(...)"
