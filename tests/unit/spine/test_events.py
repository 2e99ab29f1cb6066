"""The event log behind a real committer, with a clock that the test sets."""

import asyncio
from contextlib import asynccontextmanager
from functools import partial

import pytest

from muster.control.cluster import found_cluster
from muster.control.jobs import register_job
from muster.host.runtime import SystemRuntime
from muster.jobspec.admit import admit_job
from muster.server.committer import Committer
from muster.server.event_log import RECORDING_AFTER_LAST_READ, EventLog, FellBehindError
from muster.store.sqlite import SqliteStore
from muster.wire.event_topics import Interest
from tests.harness.jobs import web_job

JOBS = Interest(["Job"], "*")


class StillRuntime(SystemRuntime):
    now = 0

    def steady(self):
        return self.now


@asynccontextmanager
async def running_log(folder):
    store, runtime = SqliteStore(folder / "muster.db", 1), StillRuntime()
    committer = Committer(store, runtime)
    log = EventLog(committer, runtime)
    await committer.load()
    async with asyncio.TaskGroup() as tasks:
        writer = tasks.create_task(committer.run())
        await committer.propose(found_cluster)

        def register(name, **fields):
            return committer.propose(partial(register_job, job=admit_job(web_job(name) | fields).job))

        yield log, register, runtime
        writer.cancel()
    await store.close()


def test_recording_outlasts_the_last_reader_and_then_stops(tmp_path):
    async def scenario():
        async with running_log(tmp_path) as (log, register, runtime):
            _, index = log.open(JOBS, None)
            runtime.now += RECORDING_AFTER_LAST_READ
            await register("recorded")
            assert log.open(JOBS, index) == ([], index)
            runtime.now += RECORDING_AFTER_LAST_READ + 1
            await register("unrecorded")
            with pytest.raises(FellBehindError):
                await log.read(index, 0)
            events, _ = log.open(JOBS, index)
            assert [each.key or each.type for each in events] == ["EventsLost", "recorded", "unrecorded"]

    asyncio.run(scenario())


def test_changes_that_share_a_write_make_one_event_that_is_not_encoded_until_it_is_read(tmp_path):
    async def scenario():
        async with running_log(tmp_path) as (log, register, _):
            _, index = log.open(JOBS, None)
            _, last = await asyncio.gather(register("a", Priority=1), register("a", Priority=2))
            (event,) = filter(JOBS.in_event, (await log.read(index, 0)).events)
            assert (event.index, event.encoded) == (last.index, b"")
            assert event.payload()["Job"]["Priority"] == 2
            assert await log.read(last.index + 1, 0) is None

    asyncio.run(scenario())
