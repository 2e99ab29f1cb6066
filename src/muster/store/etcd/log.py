"""The log of writes, and how far this server's copy has come in it."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial

import msgspec

from muster.host.runtime import Runtime, Slice, sleep
from muster.store.council import Copy
from muster.store.etcd.api import Etcd, EtcdError, NoSpaceError, Put, Span
from muster.store.etcd.layout import PART_BYTES, Head, Keys, Seal, stored_head
from muster.store.etcd.reading import DivergedError, GapError, Reader
from muster.store.packing import pack
from muster.store.store import Row
from muster.text.duration import MILLISECOND, SECOND

NOT_LEADER = "this server is no longer the leader"
_WRITE_OVERHEAD_BYTES = 512
_INSISTENCE = 3 * SECOND  # Outlasts an election among etcd's members.
_RETRY_PAUSE = 100 * MILLISECOND


class FencedError(EtcdError):
    """Another server leads, or the log holds a write that this one does not know of."""


class Log:
    def __init__(self, etcd: Etcd, keys: Keys, copy: Copy, runtime: Runtime) -> None:
        self._etcd, self._keys, self._runtime = etcd, keys, runtime
        self.copy = copy
        self.reader = Reader(etcd, keys)
        self.head = Head()  # The copy is at exactly this write whenever another task can look.
        self._is_appending = False
        self._is_tidy = False  # No attempt has left parts at the next sequence.
        self._dead_parts: deque[Span] = deque(maxlen=100)  # Of attempts that can never be sealed.

    def accounts_for(self, found: Head, before: Head) -> bool:
        """Whether a head that was read while this one moved on from `before` holds no surprise."""
        return before.sequence <= found.sequence <= self.head.sequence + self._is_appending

    async def catch_up(self, head: Head) -> None:
        """Raises EtcdError, or StoreError if what is stored cannot be understood."""
        self._is_tidy = False
        if head == self.head:
            return
        if head.sequence <= self.head.sequence:
            raise DivergedError
        if self.head.sequence:
            with suppress(GapError):
                await self._follow(head)
                return
        reached, rows = await self.reader.everything(head)
        if reached.index < self.head.index:
            raise DivergedError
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
        rivals, self._is_tidy = () if self._is_tidy else keys.rival_parts(head), False
        open_seals = 0  # Those that were sent and not refused, and so may be made at any time.

        async def change(*changes: Put | Span) -> None:
            if await self._etcd.transact(expected, changes, patience=SECOND) is None:
                raise FencedError(NOT_LEADER)

        async def seal() -> None:
            nonlocal open_seals
            line = msgspec.json.encode(Seal(head=head, previous=before.token, parts=len(parts)))
            last = Put(keys.seal(head.sequence), line + b"\n" + last_piece)
            open_seals += 1
            try:
                await change(last, Put(keys.head, msgspec.json.encode(head)), *rivals)
            except (FencedError, NoSpaceError) as error:
                # An earlier attempt may have been made, and so may one that crossed the quota.
                may_be_made = isinstance(error, NoSpaceError) or open_seals > 1
                if may_be_made and await self.reader.value(keys.head) == stored_head(head):
                    return
                open_seals -= 1
                raise

        self._is_appending = True
        try:
            for number, part in enumerate(parts):
                await self._insist(partial(change, Put(keys.log_part(head, number), part)))
            await self._insist(seal)
        except (EtcdError, asyncio.CancelledError) as error:
            if parts and not open_seals:
                self._dead_parts.append(keys.log_parts(head))
            if self._dead_parts and isinstance(error, NoSpaceError):
                with suppress(EtcdError):  # No defragmenting would win back their space.
                    await change(*self._dead_parts)
            if open_seals and isinstance(error, EtcdError):
                raise type(error)(f"{error}; the change may or may not have been made") from None
            raise
        finally:
            self._is_appending = False
        self.head, self._is_tidy = head, True
        self._dead_parts.clear()

    async def _follow(self, head: Head) -> None:
        time_slice = Slice(self._runtime)
        async for reached, rows in self.reader.writes(self.head, head):
            self.copy.advance(reached.index, rows)
            self.head = reached
            if time_slice.is_over:
                await time_slice.next()

    async def _insist(self, attempt: Callable[[], Awaitable[None]]) -> None:
        deadline, is_repeat = self._runtime.steady() + _INSISTENCE, False
        while True:
            try:
                return await attempt()
            except (FencedError, NoSpaceError):
                raise
            except EtcdError:
                # One more attempt at least, as this process may have been held up for all that time.
                if is_repeat and self._runtime.steady() > deadline:
                    raise
                is_repeat = True
            await sleep(_RETRY_PAUSE)
