"""Keeps etcd's size in proportion to the state's: checkpoints, and the deletion of what they replace."""

from contextlib import suppress

import msgspec
import structlog

from muster.host.runtime import sleep
from muster.store.etcd.api import Etcd, EtcdError, NoSpaceError, Put, Span
from muster.store.etcd.layout import PART_BYTES, Base, Keys
from muster.store.etcd.log import NOT_LEADER, FencedError, Log
from muster.store.packing import pack
from muster.text.duration import SECOND

LEAST_LOG_BYTES = 1 << 20  # Before a checkpoint. A larger state waits for as many as it has itself.
INTERVAL = SECOND
_PATIENCE = 5 * SECOND
_REST_AFTER_FAILURE = 5 * SECOND

log = structlog.get_logger()


class Upkeep:
    def __init__(self, etcd: Etcd, keys: Keys, writes: Log, *, compacts: bool) -> None:
        self._etcd, self._keys, self._log, self._compacts = etcd, keys, writes, compacts
        self.needs_room = False  # Asks for a compaction.

    async def run(self, seat: bytes) -> None:
        base, rest = Base(), INTERVAL
        while True:
            await sleep(rest)
            rest = INTERVAL
            try:
                if self._is_due(base):
                    base, stored = await self._log.reader.base()
                    if self._is_due(base):
                        base = await self._checkpoint(seat, base, stored)
                        self.needs_room = True
            except EtcdError as error:
                log.warning("Cannot write a checkpoint to etcd", cause=str(error))
                self.needs_room |= isinstance(error, NoSpaceError)
                rest = _REST_AFTER_FAILURE
            if self.needs_room:
                await self._compact()

    async def _compact(self) -> None:
        """etcd keeps every deleted value until its history is compacted."""
        self.needs_room = False
        try:
            if self._compacts and (revision := await self._etcd.transact({}, [], patience=_PATIENCE)):
                await self._etcd.compact(revision, patience=_PATIENCE)
        except EtcdError as error:
            log.warning("Cannot compact etcd's history", cause=str(error))

    def _is_due(self, base: Base) -> bool:
        return self._log.head.weight - base.head.weight > max(LEAST_LOG_BYTES, base.size)

    async def _checkpoint(self, seat: bytes, former: Base, stored: bytes | None) -> Base:
        keys, head, (_, rows) = self._keys, self._log.head, self._log.copy.contents()
        expected = {keys.leader: seat, keys.base: stored}

        async def change(*changes: Put | Span) -> None:
            if await self._etcd.transact(expected, changes, patience=_PATIENCE) is None:
                raise FencedError(NOT_LEADER)

        claim = msgspec.json.encode(msgspec.structs.replace(former, attempt=former.attempt + 1))
        drafts = keys.checkpoints(former.head.sequence + 1, head.sequence + 1)
        await change(Put(keys.base, claim), drafts)
        expected[keys.base], parts, size = claim, 0, 0
        try:
            async for piece in pack(rows, PART_BYTES):
                await change(Put(keys.checkpoint_part(head.sequence, parts), piece))
                parts, size = parts + 1, size + len(piece)
            base = Base(head=head, parts=parts, size=size)
            # The log since the former one stays, so that a follower that is a little behind reads on in it.
            await change(
                Put(keys.base, msgspec.json.encode(base)),
                keys.checkpoints(0, head.sequence),
                keys.log(0, former.head.sequence + 1),
            )
        except NoSpaceError:
            with suppress(EtcdError):  # It is fenced if the last step was made all the same.
                await change(drafts)
            raise
        return base
