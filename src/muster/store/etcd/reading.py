"""Reads the log and the checkpoint. Neither ever changes, so no read needs etcd's history."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from muster.store.etcd.api import Etcd, EtcdError, Span, only
from muster.store.etcd.layout import Base, Head, Keys, Seal, decode
from muster.store.packing import unpack
from muster.store.store import Row
from muster.text.duration import SECOND

_PAGE_KEYS = 64
_LONGEST_PATIENCE = 16 * SECOND


class GapError(EtcdError):
    """What was to be read has been deleted, as it is after a checkpoint."""


class DivergedError(EtcdError):
    """Following etcd would undo writes that were acknowledged."""

    def __init__(self) -> None:
        super().__init__(
            "etcd has lost writes that this server has seen, as if it was wiped or restored. Save this "
            'server\'s state with "muster operator snapshot save -stale", restart the servers, and restore it'
        )


class Reader:
    def __init__(self, etcd: Etcd, keys: Keys) -> None:
        self._etcd, self._keys = etcd, keys
        self._patience = SECOND  # Short, to leave a frozen member soon. A large page needs more.

    async def value(self, key: str) -> bytes | None:
        return (await self._etcd.read(only(key), limit=1, patience=SECOND)).values.get(key)

    async def base(self) -> tuple[Base, bytes | None]:
        stored = await self.value(self._keys.base)
        return (decode(self._keys.base, stored, Base) if stored else Base()), stored

    async def writes(self, after: Head, until: Head) -> AsyncGenerator[tuple[Head, list[Row]], None]:
        keys, parts = self._keys, {}
        async with aclosing(self._values(keys.log(after.sequence + 1, until.sequence + 1))) as values:
            async for key, value in values:
                if key < keys.seal(after.sequence + 1):
                    parts[key] = value
                    continue
                if key != keys.seal(after.sequence + 1):
                    break
                line, _, last_piece = value.partition(b"\n")
                seal = decode(key, line, Seal)
                if seal.previous != after.token:
                    raise DivergedError
                pieces = [parts.get(keys.log_part(seal.head, number), b"") for number in range(seal.parts)]
                if not all(pieces):
                    break
                after, parts = seal.head, {}
                yield after, unpack(b"".join([*pieces, last_piece]), f"etcd's key {key}")
        if after.sequence < until.sequence:
            raise GapError(f"etcd lacks the key {keys.seal(after.sequence + 1)}")

    async def everything(self, until: Head) -> tuple[Head, list[Row]]:
        """The state at that head, or at a later one."""
        base, _ = await self.base()
        head = base.head
        rows = {row[:2]: row for row in await self._checkpoint(base)} if base.parts else {}
        if head.sequence < until.sequence:
            async for reached, written in self.writes(base.head, until):
                head = reached
                rows |= {row[:2]: row for row in written}
        return head, [row for row in rows.values() if row.value is not None]

    async def _checkpoint(self, base: Base) -> list[Row]:
        first, end = (self._keys.checkpoint_part(base.head.sequence, number) for number in (0, base.parts))
        pieces = [value async for _, value in self._values(Span(first, end))]
        if len(pieces) != base.parts:
            raise GapError(f"etcd lacks a part of the checkpoint {first}")
        return unpack(b"".join(pieces), f"etcd's checkpoint {first}")

    async def _values(self, span: Span) -> AsyncGenerator[tuple[str, bytes], None]:
        while True:
            try:
                page = await self._etcd.read(span, limit=_PAGE_KEYS, patience=self._patience)
            except EtcdError:
                self._patience = min(2 * self._patience, _LONGEST_PATIENCE)
                raise
            for key, value in page.values.items():
                yield key, value
            if not page.has_more:
                self._patience = SECOND
                return
            span = Span(only(max(page.values)).end, span.end)
