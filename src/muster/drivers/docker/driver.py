"""Runs a task as a container, which outlives the agent."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path

from muster.drivers.docker.anchors import PauseContainers
from muster.drivers.docker.commands import Command, run_command
from muster.drivers.docker.config import config_of
from muster.drivers.docker.container import Container
from muster.drivers.docker.fleet import Fleet
from muster.drivers.docker.images import Images
from muster.drivers.docker.link import Link
from muster.drivers.docker.marks import Marks
from muster.drivers.docker.mounts import host_path
from muster.drivers.docker.networking import environment_of
from muster.drivers.docker.privileges import check_privileges
from muster.drivers.docker.request import image_of
from muster.drivers.docker.settings import DockerSettings
from muster.drivers.docker.strays import Sweeper
from muster.drivers.driver import Console, DriverError, Progress
from muster.drivers.health import HealthBoard
from muster.drivers.signals import signal_number
from muster.model.console import TerminalSize
from muster.model.process import CommandResult, Launch, Process
from muster.model.usage import CpuTime, TaskReading
from muster.text.duration import SECOND, parse_duration

_CONTACT_PATIENCE = 2 * SECOND  # The longest that an engine which hangs holds up the agent's start.
_SETTLING_SECONDS = 5
_STATS_TIMEOUT = 10 * SECOND


class Docker:
    def __init__(
        self, folder: Path, settings: DockerSettings, board: HealthBoard, *, is_allowed: bool
    ) -> None:
        self._settings = settings
        self._link = link = Link(settings, board, is_allowed=is_allowed)
        marks = Marks(folder, link.engine, settings.extra_labels)
        self._images = Images(folder, settings, link)
        self._fleet = Fleet(folder, settings, link, marks)
        self.anchors = PauseContainers(folder, settings, link, marks, self._images)
        self._sweeper = Sweeper(settings, link, marks, self._fleet, self.anchors)

    async def open(self, on_exit: Callable[[Process], None]) -> list[Process]:
        link, fleet = self._link, self._fleet
        link.open()
        await fleet.restore()
        link.spawn(self._sweeper.run())
        link.spawn(self._images.keep_collecting(lambda: {each.record.image for each in fleet.containers()}))
        await link.changed.until(lambda: link.is_up or link.is_down, _CONTACT_PATIENCE)
        if link.is_up or link.is_down:
            settling = [each.watch for each in fleet.containers() if each.host and not each.host.is_alive]
            if link.is_up:
                settling.append(link.spawn(self._sweeper.settle()))
            if settling:
                await asyncio.wait(settling, timeout=_SETTLING_SECONDS)
        self._sweeper.adopts = False
        fleet.on_exit = on_exit
        return [each.record.process for each in fleet.containers() if not each.record.is_forgotten]

    async def prepare(self, launch: Launch, tell: Progress) -> None:
        if self._fleet.find(launch.process_id):
            return
        config, settings = config_of(launch), self._settings
        check_privileges(launch, config, settings)  # Before a download that would be in vain.
        timeout = parse_duration(config.get("image_pull_timeout") or "0") or settings.image_pull_timeout
        if archive := config.get("load"):
            path = await asyncio.to_thread(host_path, launch, settings, f"local/{archive}")
            await self._images.load(image_of(config), path, timeout, tell)
        else:
            await self._images.ensure(image_of(config), config, timeout, tell)

    async def start(self, launch: Launch) -> Process:
        return await self._fleet.start(launch, self._sweeper.settle)

    async def stop(self, process_id: str, signal: str, timeout_ns: int) -> None:
        try:
            signal_number(signal)
        except DriverError:  # A signal that this host lacks must not make a task unstoppable.
            signal = ""
        await self._fleet.until_started(process_id)
        if (container := self._fleet.find(process_id)) and not container.ended.is_set():
            await container.stop(signal.upper(), timeout_ns)

    async def signal(self, process_id: str, signal: str) -> None:
        signal_number(signal)
        await self._running(process_id).signal(signal.upper())

    async def execute(self, launch: Launch, command: Sequence[str], timeout_ns: int) -> CommandResult:
        task = launch.process_id.rpartition("/")[0]  # Callers do not know the attempt.
        container = self._running(self._fleet.latest_attempt(task))
        environment = environment_of(launch, config_of(launch))
        run = self._link.spawn(run_command(self._link, container, command, environment, timeout_ns))
        try:
            await asyncio.wait([run])
        finally:
            run.cancel()
        if run.cancelled():
            raise DriverError("the command was killed, because the agent is ending")
        return run.result()

    @asynccontextmanager
    async def open_console(
        self, launch: Launch, command: Sequence[str], terminal: TerminalSize | None
    ) -> AsyncIterator[Console]:
        console = Command(self._link, self._running(launch.process_id), terminal)
        if not self._link.is_up:
            raise DriverError(self._link.trouble)
        async with console.guarded():
            await console.start(command, environment_of(launch, config_of(launch)), has_input=True)
            yield console

    async def measure(self, process_ids: Sequence[str]) -> dict[str, TaskReading]:
        readings = await asyncio.gather(*map(self._measure, process_ids))
        return {key: each for key, each in zip(process_ids, readings, strict=True) if each}

    async def forget(self, process_id: str) -> None:
        await self._fleet.forget(process_id)

    async def close(self) -> None:
        if self._link.is_up:
            await self._fleet.finish(_SETTLING_SECONDS * SECOND)
        await self._link.close()

    def _running(self, process_id: str) -> Container:
        if (container := self._fleet.find(process_id)) is None or container.ended.is_set():
            raise DriverError("the task is not running")
        return container

    async def _measure(self, process_id: str) -> TaskReading | None:
        with suppress(DriverError, KeyError):
            path = f"{self._running(process_id).path}/stats?stream=0&one-shot=1"
            ask = partial(self._link.engine.call, "GET", path, timeout_ns=_STATS_TIMEOUT)
            if self._link.is_up and (stats := await ask()):
                cpu, memory = stats["cpu_stats"]["cpu_usage"], stats["memory_stats"]["stats"]
                user, system = cpu["usage_in_usermode"], cpu["usage_in_kernelmode"]
                # cgroup v2 and v1 have different names.
                resident = (memory.get(key, 0) for key in ("anon", "file_mapped", "rss", "mapped_file"))
                return TaskReading(
                    cpu=CpuTime(user=user, system=system, elapsed=time.monotonic_ns()),
                    resident=sum(resident),
                    swapped=memory.get("swap", 0),
                )
        return None
