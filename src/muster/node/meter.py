"""Measures the machine and its tasks, and only while somebody asks."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar, cast

from muster.drivers.driver import Driver
from muster.host.runtime import sleep
from muster.model.usage import AllocationUsage, HostReading, HostUsage, TaskReading, TaskUsage, share_between
from muster.node.facilities import Facilities
from muster.node.runner import Runner
from muster.rpc.calls import CallError
from muster.text.duration import MILLISECOND, MINUTE

WINDOW = 250 * MILLISECOND  # A share of the CPU needs two readings.
_LONGEST_WINDOW = 5 * MINUTE

Reading = TypeVar("Reading")
Usage = HostUsage | AllocationUsage


class Meter:
    def __init__(self, node: Facilities) -> None:
        self._node = node
        # In the MHz that jobs reserve, which `cpu_total_compute` may have changed.
        self.core_mhz = node.profile.capacity.cpu / int(node.profile.attributes.get("cpu.numcores", 1))
        # By allocation; "" is the machine. A scrape's go by driver, and "*" is its machine.
        self._running: dict[object, asyncio.Task[Any]] = {}
        self._scraped: dict[object, tuple[int, dict[str, Any]]] = {}  # The latest readings, and their time.
        # Threads are few, and folders and templates need them too.
        self._host_turn = asyncio.Lock()
        self._driver_turns: defaultdict[Driver, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def host(self) -> Usage:
        return await self._shared("", self._measure_host)

    async def allocation(self, runner: Runner) -> Usage:
        return await self._shared(runner.run.assignment.id, partial(self._measure_allocation, runner))

    async def host_since_last_time(self) -> HostUsage:
        """A scraper gets averages over its own interval, and misses no burst."""

        async def read() -> dict[str, HostReading]:
            return {"": await self._read_host()}

        before, after = await self._since_last_time("*", read)
        return self._host_usage(before[""], after[""])

    async def tasks_since_last_time(self, driver: Driver, process_ids: list[str]) -> dict[str, TaskUsage]:
        """By process id. Each driver is asked on its own, so one that hangs costs only its own tasks."""
        read = partial(self._read_tasks, {driver: process_ids})
        return _task_usages(*await self._since_last_time(driver, read))

    async def _shared(self, key: object, measure: Callable[[], Coroutine[Any, Any, Reading]]) -> Reading:
        """However many ask, each thing is measured at most once in a window."""

        def forget(task: asyncio.Task[Any]) -> None:
            del self._running[key]
            if not task.cancelled():
                task.exception()  # All who asked may have left.

        if key not in self._running:
            self._running[key] = asyncio.create_task(measure())
            self._running[key].add_done_callback(forget)
        return cast(Reading, await asyncio.shield(self._running[key]))

    async def _measure_host(self) -> HostUsage:
        return self._host_usage(*await _twice(self._read_host))

    async def _measure_allocation(self, runner: Runner) -> AllocationUsage:
        names, drivers = _running_tasks(runner), processes_by_driver([runner])
        before, after = await _twice(partial(self._read_tasks, drivers)) if names else ({}, {})
        tasks = {names[key]: usage for key, usage in _task_usages(before, after).items()}
        return AllocationUsage(time=self._node.runtime.wall(), core_mhz=self.core_mhz, tasks=tasks)

    async def _since_last_time(
        self, key: object, read: Callable[[], Awaitable[dict[str, Reading]]]
    ) -> tuple[dict[str, Reading], dict[str, Reading]]:
        """What has no earlier reading, or one too near or too far, is read twice."""
        steady = self._node.runtime.steady

        async def measure() -> tuple[dict[str, Reading], dict[str, Reading]]:
            after = await read()
            time, before = self._scraped.get(key, (0, {}))
            if (age := steady() - time) > _LONGEST_WINDOW:
                before = {}
            if age < WINDOW or after.keys() - before.keys():
                before = after | before
                await sleep(WINDOW)
                after = await read()
            self._scraped[key] = (steady(), after)
            return before, after

        return await self._shared(key, measure)

    async def _read_host(self) -> HostReading:
        with _explained():
            async with self._host_turn:
                return await self._node.runtime.offload(self._node.read_host)

    async def _read_tasks(self, process_ids: dict[Driver, list[str]]) -> dict[str, TaskReading]:
        readings: dict[str, TaskReading] = {}
        with _explained():
            for driver, own in process_ids.items():
                async with self._driver_turns[driver]:
                    readings |= await driver.measure(own)
        return readings

    def _host_usage(self, before: HostReading, after: HostReading) -> HostUsage:
        return HostUsage(
            time=self._node.runtime.wall(),
            core_mhz=self.core_mhz,
            cores=list(map(share_between, before.cores, after.cores)),
            reading=after,
        )


def _running_tasks(runner: Runner) -> dict[str, str]:
    """Their names, by process id."""
    return {runner.process_id(name): name for name, task in runner.run.tasks.items() if task.is_up}


def processes_by_driver(runners: Sequence[Runner]) -> dict[Driver, list[str]]:
    process_ids: dict[Driver, list[str]] = {}
    for runner in runners:
        for key, name in _running_tasks(runner).items():
            process_ids.setdefault(runner.driver(name), []).append(key)
    return process_ids


def _task_usages(before: dict[str, TaskReading], after: dict[str, TaskReading]) -> dict[str, TaskUsage]:
    return {
        key: TaskUsage(
            cpu=share_between(before[key].cpu, last.cpu), resident=last.resident, swapped=last.swapped
        )
        for key, last in after.items()
        if key in before
    }


async def _twice(read: Callable[[], Awaitable[Reading]]) -> tuple[Reading, Reading]:
    before = await read()
    await sleep(WINDOW)
    return before, await read()


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CallError(500, f"the node cannot take its measurements: {error}") from None
