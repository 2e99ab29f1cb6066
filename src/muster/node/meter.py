"""Measures the machine and its tasks, and only while somebody asks."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial
from typing import Any, TypeVar

from muster.host.runtime import sleep
from muster.model.usage import AllocationUsage, HostUsage, TaskReading, TaskUsage, share_between
from muster.node.facilities import Facilities
from muster.node.runner import Runner
from muster.rpc.calls import CallError
from muster.text.duration import MILLISECOND

WINDOW = 250 * MILLISECOND  # A share of the CPU needs two readings.

Reading = TypeVar("Reading")
Usage = HostUsage | AllocationUsage


class Meter:
    def __init__(self, node: Facilities) -> None:
        self._node = node
        # In the MHz that jobs reserve, which `cpu_total_compute` may have changed.
        self._core_mhz = node.profile.capacity.cpu / int(node.profile.attributes.get("cpu.numcores", 1))
        self._running: dict[str, asyncio.Task[Usage]] = {}  # By allocation, and "" for the machine.
        # Threads are few, and folders and templates need them too.
        self._host_turn, self._task_turn = asyncio.Lock(), asyncio.Lock()

    async def host(self) -> Usage:
        return await self._shared("", self._measure_host)

    async def allocation(self, runner: Runner) -> Usage:
        return await self._shared(runner.run.assignment.id, partial(self._measure_allocation, runner))

    async def _shared(self, key: str, measure: Callable[[], Coroutine[Any, Any, Usage]]) -> Usage:
        """However many ask, each thing is measured at most once in a window."""

        def forget(task: asyncio.Task[Usage]) -> None:
            del self._running[key]
            if not task.cancelled():
                task.exception()  # All who asked may have left.

        if key not in self._running:
            self._running[key] = asyncio.create_task(measure())
            self._running[key].add_done_callback(forget)
        return await asyncio.shield(self._running[key])

    async def _measure_host(self) -> HostUsage:
        node = self._node
        before, after = await _twice(partial(node.runtime.offload, node.read_host), self._host_turn)
        return HostUsage(
            time=node.runtime.wall(),
            core_mhz=self._core_mhz,
            cores=list(map(share_between, before.cores, after.cores)),
            reading=after,
        )

    async def _measure_allocation(self, runner: Runner) -> AllocationUsage:
        node = self._node
        names = {runner.process_id(name): name for name, task in runner.run.tasks.items() if task.is_up}

        async def read() -> dict[str, TaskReading]:
            readings: dict[str, TaskReading] = {}
            for driver in dict.fromkeys(map(runner.driver, names.values())):
                readings |= await driver.measure(list(names))
            return readings

        before, after = await _twice(read, self._task_turn) if names else ({}, {})
        tasks = {
            names[key]: TaskUsage(
                cpu=share_between(before[key].cpu, last.cpu), resident=last.resident, swapped=last.swapped
            )
            for key, last in after.items()
            if key in before
        }
        return AllocationUsage(time=node.runtime.wall(), core_mhz=self._core_mhz, tasks=tasks)


async def _twice(read: Callable[[], Awaitable[Reading]], turn: asyncio.Lock) -> tuple[Reading, Reading]:
    try:
        async with turn:
            before = await read()
        await sleep(WINDOW)
        async with turn:
            return before, await read()
    except OSError as error:
        raise CallError(500, f"the node cannot take its measurements: {error}") from None
