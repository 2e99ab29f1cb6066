"""One server's time as the leader."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from muster.host.runtime import Runtime, wait_and_clear
from muster.store.etcd.api import EtcdError, NoSpaceError
from muster.store.etcd.log import NOT_LEADER, FencedError, Log
from muster.store.etcd.membership import Membership
from muster.store.etcd.upkeep import Upkeep
from muster.store.store import Row
from muster.text.duration import MILLISECOND

POLL_INTERVAL = 500 * MILLISECOND


class EtcdTenure:
    def __init__(
        self,
        writes: Log,
        membership: Membership,
        upkeep: Upkeep,
        still_leads: Callable[[bytes], Awaitable[bool]],
        runtime: Runtime,
    ) -> None:
        self._log, self._membership, self._upkeep = writes, membership, upkeep
        self._still_leads, self._runtime = still_leads, runtime
        self._seat = membership.seat
        self._is_over = False
        self._wake = asyncio.Event()

    @property
    def is_certain(self) -> bool:
        return self._lasts and self._runtime.steady() < self._membership.safe_until

    async def write(self, index: int, rows: Sequence[Row]) -> None:
        if not self._lasts:
            raise FencedError(NOT_LEADER)
        if not self.is_certain:
            raise EtcdError("this server cannot renew its lease in etcd")
        try:
            await self._log.append(self._seat, index, rows)
        except FencedError:
            self._end()
            raise
        except NoSpaceError:
            self._upkeep.needs_room = True
            raise

    async def confirm(self) -> None:
        if not await self._still_leads(self._seat):
            self._end()
        if self._is_over:
            raise FencedError(NOT_LEADER)

    async def hold(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            upkeep = tasks.create_task(self._upkeep.run(self._seat))
            while self._lasts:
                await wait_and_clear(self._wake, POLL_INTERVAL)
                with suppress(EtcdError):
                    if self._lasts:
                        await self.confirm()
            upkeep.cancel()

    @property
    def _lasts(self) -> bool:
        return not self._is_over and self._membership.seat == self._seat

    def _end(self) -> None:
        self._is_over = True
        self._wake.set()
