import asyncio
import time

import pytest

from muster.host.runtime import in_slices, timeout_without_lag
from tests.harness.jobs import MILLISECOND, SECOND


def test_time_for_which_the_loop_was_held_up_does_not_run_a_timeout_out():
    async def wait_through_a_stall():
        async with timeout_without_lag(SECOND):
            asyncio.get_running_loop().call_soon(time.sleep, 1.1)
            for _ in range(5):
                await asyncio.sleep(0.001)
            return "answered"

    assert asyncio.run(wait_through_a_stall()) == "answered"


def test_a_timeout_without_lag_does_run_out():
    async def wait_for_ever():
        async with timeout_without_lag(250 * MILLISECOND):
            await asyncio.Event().wait()

    with pytest.raises(TimeoutError):
        asyncio.run(wait_for_ever())


def test_other_work_runs_between_slices():
    seen = []

    async def work():
        asyncio.get_running_loop().call_soon(seen.append, "other")
        async for item in in_slices("abc", 2):
            seen.append(item)

    asyncio.run(work())
    assert seen == ["a", "b", "other", "c"]
