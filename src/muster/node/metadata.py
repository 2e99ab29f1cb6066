"""The node as the owner of its metadata and its drivers' health: reports both until the server has them."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress

from msgspec.structs import replace

from muster.drivers.health import HealthBoard
from muster.model.node import NodeProfile
from muster.model.node_meta import NodeMeta
from muster.node.journal import Journal
from muster.node.outbox import Outbox
from muster.rpc.calls import CallError
from muster.rpc.messages import MetaReport

ACKNOWLEDGEMENT_TIMEOUT_SECONDS = 5


class Metadata:
    def __init__(
        self, configured: NodeProfile, dynamic: Mapping[str, str | None], journal: Journal, outbox: Outbox
    ) -> None:
        self._journal = journal
        self._outbox = outbox
        self._sequence = 0  # Counts changes. Every Hello has the profile, so a new agent owes no report.
        self._acknowledged = asyncio.Event()
        self._acknowledged.set()
        self.meta = NodeMeta(static=configured.meta, dynamic=dict(dynamic))
        self.profile = replace(configured, meta=self.meta.effective)

    def change(self, changes: Mapping[str, str | None]) -> None:
        """Raises CallError, and then nothing has changed."""
        meta = self.meta.changed(changes)
        if meta.excess:
            raise CallError(400, meta.excess)
        if self._journal.failure:
            raise CallError(503, f"the node cannot store changes: {self._journal.failure}")
        if meta != self.meta:
            self.meta, self.profile = meta, replace(self.profile, meta=meta.effective)
            self._journal.put_dynamic_meta(meta.dynamic)
            self._report()

    def follow(self, board: HealthBoard) -> None:
        def take() -> None:
            profile = self.profile.with_health(board.by_name)
            if profile != self.profile:
                self.profile = profile
                self._report()

        board.on_change = take
        take()

    async def settled(self) -> None:
        """Wait until it is durable here and, unless the server is out of reach, counts for placements."""
        await self._journal.tried()
        if self._journal.failure:
            raise CallError(503, f"the change is in force, but not stored so far: {self._journal.failure}")
        if self._outbox.link:
            with suppress(TimeoutError):
                async with asyncio.timeout(ACKNOWLEDGEMENT_TIMEOUT_SECONDS):
                    await self._acknowledged.wait()

    def send_unacknowledged(self) -> None:
        if self._outbox.link and not self._acknowledged.is_set():
            self._outbox.link.send(MetaReport(self._sequence, self.profile.meta, self.profile.health))

    def acknowledge(self, sequence: int) -> None:
        if sequence == self._sequence:
            self._acknowledged.set()

    def _report(self) -> None:
        self._sequence += 1
        self._acknowledged.clear()
        self.send_unacknowledged()
