"""Deletes the folders of ended allocations, oldest first, when a node has too many or too little room."""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

import structlog

from muster.host.runtime import Runtime, wait_and_clear
from muster.model.retention import FolderRetention
from muster.node.disks.estates import KEPT_FOR, Estates
from muster.node.workspace import Workspace

log = structlog.get_logger()


class Folders:
    """It knows only of allocations that have ended, so it cannot touch one that runs."""

    def __init__(
        self,
        retention: FolderRetention,
        workspace: Workspace,
        runtime: Runtime,
        count_running: Callable[[], int],
        on_collected: Callable[[str], None],
        estates: Estates,
    ) -> None:
        self._estates = estates
        self._retention = retention
        self._workspace = workspace
        self._runtime = runtime
        self._count_running = count_running
        self._on_collected = on_collected
        self._ended: dict[str, int] = {}  # Since when, by the steady clock. Oldest first.
        self._unwanted: dict[str, None] = {}
        self._wake = asyncio.Event()
        self._deleting = asyncio.Lock()

    def note_ended(self, allocation_id: str) -> None:
        self._ended.setdefault(allocation_id, self._runtime.steady())
        self._wake.set()

    def discard(self, allocation_ids: Iterable[str]) -> None:
        """Nobody can ask for these again."""
        for allocation_id in allocation_ids:
            self._ended.pop(allocation_id, None)
            self._unwanted[allocation_id] = None
            self._wake.set()

    async def collect(self, allocation_id: str) -> str:
        """Returns why it could not be deleted, or ""."""
        async with self._deleting:
            if allocation_id in self._ended and allocation_id in self._estates.claimed():
                return f"the replacement of allocation {allocation_id[:8]} has yet to get its ephemeral disk"
            self._estates.being_deleted = allocation_id
            try:
                await self._runtime.offload(partial(self._workspace.remove, allocation_id))
                failure = ""
            except (OSError, RecursionError) as error:
                failure = str(error)
                log.warning("Cannot delete an allocation's folder", allocation=allocation_id, cause=failure)
        self._unwanted.pop(allocation_id, None)
        if self._ended.pop(allocation_id, None) is not None:
            self._on_collected(allocation_id)
        return failure

    async def run(self) -> None:
        while True:
            while allocation_id := await self._next():
                await self.collect(allocation_id)
            await wait_and_clear(self._wake, self._retention.gc_interval)

    async def _next(self) -> str:
        retention = self._retention
        if self._unwanted or not self._ended:
            return next(iter(self._unwanted), "")
        spare = self._spare()
        if len(spare) > retention.gc_max_allocs:
            return next(iter(spare))
        # However full the node is, there is time to read the logs of what has just ended.
        oldest, since = next(iter(spare.items()), ("", 0))
        if not oldest or self._runtime.steady() - since < retention.gc_interval:
            return ""
        is_crowded = len(self._ended) + self._count_running() > retention.gc_max_allocs
        return oldest if is_crowded or await self._is_disk_full() else ""

    def _spare(self) -> dict[str, int]:
        """The ended ones, without those whose ephemeral disk is still wanted."""
        claimed, unclaimed = self._estates.claimed(), self._estates.unclaimed()
        kept_since = self._runtime.steady() - KEPT_FOR
        return {
            key: since
            for key, since in self._ended.items()
            if key not in claimed and not (key in unclaimed and since > kept_since)
        }

    async def _is_disk_full(self) -> bool:
        with suppress(OSError):
            space, inodes = await self._runtime.offload(self._workspace.usage)
            retention = self._retention
            return space > retention.gc_disk_usage_threshold or inodes > retention.gc_inode_usage_threshold
        return False
