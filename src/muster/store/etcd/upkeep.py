"""Keeps etcd's size in proportion to the state's: checkpoints, and the deletion of what they replace."""

from collections.abc import Mapping

import msgspec
import structlog

from muster.host.runtime import sleep
from muster.store.etcd.api import Etcd, EtcdError, NoSpaceError, Put, Span
from muster.store.etcd.layout import PART_BYTES, Base, Keys
from muster.store.etcd.log import FencedError, Log
from muster.store.packing import pack
from muster.text.duration import SECOND

LEAST_LOG_BYTES = 1 << 20  # Before a checkpoint. A larger state waits for as many as it has itself.
_PATIENCE = 5 * SECOND
_REST_AFTER_FAILURE = 5 * SECOND

log = structlog.get_logger()


class Upkeep:
    def __init__(self, etcd: Etcd, keys: Keys, writes: Log, *, compacts: bool) -> None:
        self._etcd, self._keys, self._log, self._compacts = etcd, keys, writes, compacts
        self._attempted = 0  # No sequence is tried twice, or a late request could mix the two.

    async def run(self, seat: bytes) -> None:
        base = Base()
        while True:
            await sleep(SECOND)
            try:
                if self._is_due(base):
                    base, stored = await self._log.reader.base()
                    if self._is_due(base):
                        base = await self._checkpoint(
                            base, {self._keys.leader: seat, self._keys.base: stored}
                        )
                        await self.compact()
            except EtcdError as error:
                log.warning("Cannot write a checkpoint to etcd", cause=str(error))
                if isinstance(error, NoSpaceError):
                    await self.compact()
                await sleep(_REST_AFTER_FAILURE)

    async def compact(self) -> None:
        """etcd keeps every deleted value until its history is compacted."""
        try:
            if self._compacts and (revision := await self._etcd.transact({}, [], patience=_PATIENCE)):
                await self._etcd.compact(revision, patience=_PATIENCE)
        except EtcdError as error:
            log.warning("Cannot compact etcd's history", cause=str(error))

    def _is_due(self, base: Base) -> bool:
        head = self._log.head
        has_grown = head.weight - base.head.weight > max(LEAST_LOG_BYTES, base.size)
        return has_grown and head.sequence > self._attempted

    async def _checkpoint(self, former: Base, expected: Mapping[str, bytes | None]) -> Base:
        async def change(*changes: Put | Span) -> None:
            if await self._etcd.transact(expected, changes, patience=_PATIENCE) is None:
                raise FencedError("this server is no longer the leader")

        keys, head, (_, rows) = self._keys, self._log.head, self._log.copy.contents()
        self._attempted, parts, size = head.sequence, 0, 0
        if (abandoned := keys.checkpoints(former.head.sequence + 1, head.sequence)).start < abandoned.end:
            await change(abandoned)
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
        return base
