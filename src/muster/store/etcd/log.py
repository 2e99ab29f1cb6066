"""The log of writes, and how far this server's copy has come in it."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial

import msgspec

from muster.host.runtime import Runtime, sleep
from muster.store.council import Copy
from muster.store.etcd.api import Etcd, EtcdError, NoSpaceError, Put
from muster.store.etcd.layout import PART_BYTES, Head, Keys, Seal, stored_head
from muster.store.etcd.reading import DivergedError, GapError, Reader
from muster.store.packing import pack
from muster.store.store import Row
from muster.text.duration import MILLISECOND, SECOND

_WRITE_OVERHEAD_BYTES = 512
_INSISTENCE = 3 * SECOND  # Outlasts an election among etcd's members.
_RETRY_PAUSE = 100 * MILLISECOND
_SLICE = 10 * MILLISECOND


class FencedError(EtcdError):
    """Another server leads, or the log holds a write that this one does not know of."""


class Log:
    def __init__(self, etcd: Etcd, keys: Keys, copy: Copy, runtime: Runtime) -> None:
        self._etcd, self._keys, self._runtime = etcd, keys, runtime
        self.copy = copy
        self.reader = Reader(etcd, keys)
        self.head = Head()  # The copy is at exactly this write whenever another task can look.

    async def catch_up(self, head: Head) -> None:
        """Raises EtcdError, or StoreError if what is stored cannot be understood."""
        if head == self.head:
            return
        if head.sequence <= self.head.sequence:
            raise DivergedError
        if self.head.sequence:
            with suppress(GapError):
                await self._follow(head)
                return
        reached, rows = await self.reader.everything(head)
        self.copy.replace(reached.index, rows)
        self.head = reached

    async def append(self, seat: bytes, index: int, rows: Sequence[Row]) -> None:
        """The caller moves the copy, before it awaits anything. Raises EtcdError.

        Every request expects the seat and the head, so none that is repeated or late can do harm.
        """
        keys, before = self._keys, self.head
        *parts, last_piece = [piece async for piece in pack(rows, PART_BYTES)]
        head = Head(
            sequence=before.sequence + 1,
            token=f"{self._runtime.random.getrandbits(64):016x}",
            index=index,
            weight=before.weight + len(parts) * PART_BYTES + len(last_piece) + _WRITE_OVERHEAD_BYTES,
        )
        expected = {keys.leader: seat, keys.head: stored_head(before)}

        async def put(*puts: Put) -> None:
            if await self._etcd.transact(expected, puts, patience=SECOND) is None:
                raise FencedError("this server is no longer the leader")

        async def seal() -> None:
            line = msgspec.json.encode(Seal(head=head, previous=before.token, parts=len(parts)))
            last = Put(keys.seal(head.sequence), line + b"\n" + last_piece)
            try:
                await put(last, Put(keys.head, msgspec.json.encode(head)))
            except (FencedError, NoSpaceError):
                # An earlier attempt may have been made, and so may one that crossed the quota.
                if await self.reader.value(keys.head) != stored_head(head):
                    raise

        for number, part in enumerate(parts):
            await self._insist(partial(put, Put(keys.log_part(head, number), part)))
        await self._insist(seal)
        self.head = head

    async def _follow(self, head: Head) -> None:
        slice_end = self._runtime.steady() + _SLICE
        async for reached, rows in self.reader.writes(self.head, head):
            self.copy.advance(reached.index, rows)
            self.head = reached
            if self._runtime.steady() > slice_end:
                await asyncio.sleep(0)
                slice_end = self._runtime.steady() + _SLICE

    async def _insist(self, attempt: Callable[[], Awaitable[None]]) -> None:
        deadline, is_unsettled = self._runtime.steady() + _INSISTENCE, False
        while True:
            try:
                return await attempt()
            except EtcdError as error:
                is_final = isinstance(error, FencedError | NoSpaceError)
                # One more attempt at least, as this process may have been held up for all that time.
                if is_unsettled and (is_final or self._runtime.steady() > deadline):
                    raise type(error)(f"{error}; the change may or may not have been made") from None
                if is_final:
                    raise
                is_unsettled = True
            await sleep(_RETRY_PAUSE)
