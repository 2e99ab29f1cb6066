"""Collects garbage: regularly, when records pile up, and on request."""

import asyncio
from contextlib import suppress
from functools import partial

import structlog

from muster.control.garbage import collect_nodes, collect_service_marks, collect_tokens
from muster.control.hold import require_unheld
from muster.control.servers import collect_servers
from muster.control.sweep import Sweep
from muster.history.limits import collect_history
from muster.host.runtime import Runtime, sleep
from muster.model.retention import RecordCaps, RecordRetention
from muster.server.committer import Committer
from muster.store.store import StoreError
from muster.text.duration import SECOND

_LOOK_INTERVAL = 10 * SECOND
# With a growth by a share of the whole, the sweeps cost each new record the same, however many there are.
_GROWTH = 1.25
_LEAST_GROWTH = 1000
_CAPS = RecordCaps()

log = structlog.get_logger()


class Collector:
    def __init__(
        self, committer: Committer, runtime: Runtime, retention: RecordRetention, caps: RecordCaps = _CAPS
    ) -> None:
        self._committer = committer
        self._runtime = runtime
        self._retention = retention
        self._caps = caps
        self._collecting = asyncio.Lock()

    async def run(self) -> None:
        steady, interval = self._runtime.steady, self._retention.job_gc_interval
        while True:
            due, too_many = steady() + interval, self._count_records() * _GROWTH + _LEAST_GROWTH
            while steady() < due and self._count_records() < too_many:
                await sleep(min(_LOOK_INTERVAL, due - steady()))
            try:
                with suppress(StoreError):
                    await self.collect(force=False)
            except Exception:
                log.exception("Garbage collection failed")  # One odd record must not take the server down.

    async def collect(self, *, force: bool) -> None:
        committer = self._committer
        require_unheld(committer.working)
        async with self._collecting:
            sweep = Sweep(committer.working, committer.moment(), self._retention, self._caps, force=force)
            while not sweep.is_done:
                await committer.propose(lambda _, moment: sweep.advance(moment))
            for decide in (
                partial(collect_nodes, force=force, retention=self._retention),
                partial(collect_servers, force=force, retention=self._retention),
                partial(collect_tokens, force=force),
                partial(collect_service_marks, catalog=committer.catalog),
                collect_history,
            ):
                while (await committer.propose(decide)).changes:
                    pass

    def _count_records(self) -> int:
        state = self._committer.committed
        return len(state.job_versions) + len(state.allocations) + len(state.evaluations)
