"""What a server or a node expects of its store."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, TypeVar

import msgspec

Stored = TypeVar("Stored")


class StoreError(Exception):
    """The store cannot be read or written. The message names it and the cause."""


class Row(NamedTuple):
    table: str
    key: str
    value: bytes | None  # JSON. None deletes the row.


class Store(Protocol):
    async def load(self) -> tuple[int, list[Row]]:
        """The index of the last write, or 0, and every row."""

    async def write(self, index: int, rows: Sequence[Row]) -> None:
        """All or nothing, and durable once it returns. One write at a time, and no key twice in it."""

    async def close(self) -> None: ...


def decode_row(row: Row, row_type: type[Stored]) -> Stored:
    try:
        return msgspec.json.decode(row.value or b"", type=row_type)
    except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
        raise StoreError(f'the stored record {row.key} of "{row.table}" is damaged: {error}') from None
