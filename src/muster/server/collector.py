"""Collects garbage, regularly and on request."""

from contextlib import suppress
from functools import partial

from muster.control.garbage import collect_jobs, collect_nodes, collect_service_marks
from muster.host.runtime import Runtime, sleep
from muster.model.retention import RecordRetention
from muster.server.committer import Committer
from muster.store.store import StoreError

_JOBS_PER_COLLECTION = 100


class Collector:
    def __init__(self, committer: Committer, runtime: Runtime, retention: RecordRetention) -> None:
        self._committer = committer
        self._runtime = runtime
        self._retention = retention

    async def run(self) -> None:
        while True:
            await sleep(self._retention.job_gc_interval)
            with suppress(StoreError):
                await self.collect(force=False)

    async def collect(self, *, force: bool) -> None:
        state, propose = self._committer.committed, self._committer.propose
        versions, evaluations = state.job_versions, state.evaluations
        keys = list(dict.fromkeys([*(job.key for job in versions), *(each.job_key for each in evaluations)]))
        for start in range(0, len(keys), _JOBS_PER_COLLECTION):
            await propose(partial(collect_jobs, keys=keys[start : start + _JOBS_PER_COLLECTION], force=force))
        await propose(partial(collect_nodes, force=force))
        await propose(partial(collect_service_marks, catalog=self._committer.catalog))
