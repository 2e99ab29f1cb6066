"""Knows whether the engine answers, says so on the health board, and lets work wait for it."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from ipaddress import ip_network
from typing import Any, TypeVar

import structlog

from muster.drivers.docker.engine import Engine, EngineAwayError, RefusalError
from muster.drivers.docker.settings import DockerSettings
from muster.drivers.driver import DriverError, Progress
from muster.drivers.health import HealthBoard
from muster.host.runtime import Bell, sleep, wait_and_clear
from muster.model.driver import DriverHealth
from muster.text.duration import MILLISECOND, SECOND

_PING_INTERVAL = 2 * SECOND
_PING_TIMEOUT = 5 * SECOND
_INFO_TIMEOUT = 30 * SECOND
_RETRY_PAUSE = 100 * MILLISECOND
_SETBACK_PAUSE = SECOND
_MAX_SETBACKS = 3

Result = TypeVar("Result")

log = structlog.get_logger()


class Setbacks:
    """The failures in a row of one request, to an engine that answers others. An outage is none."""

    def __init__(self, link: "Link", tell: Progress | None = None) -> None:
        self._link, self._tell, self._count = link, tell, 0

    async def note(self, error: EngineAwayError) -> None:
        """Returns when it is time to try again, or raises DriverError."""
        self._count = self._count + 1 if await self._link.answers() else 0
        if self._count == _MAX_SETBACKS:
            cause = f"Docker answers pings, but a request has failed {_MAX_SETBACKS} times: {error}"
            log.warning("Giving up a request to the Docker engine", cause=str(error))
            raise DriverError(cause, is_recoverable=True) from None
        if self._count == 1 and self._tell:
            self._tell(f"Asking Docker again: {error}")
        await sleep(_SETBACK_PAUSE if self._count else _RETRY_PAUSE)


class Link:
    def __init__(self, settings: DockerSettings, board: HealthBoard, *, is_allowed: bool) -> None:
        self._settings, self._board, self._is_allowed = settings, board, is_allowed
        self._doubt = asyncio.Event()
        self.engine = Engine(settings, self.doubt)
        self._is_open = False
        self.is_up = False
        self.is_down = False  # Neither holds until the first ping is answered, or is not.
        self.trouble = f"the Docker engine at {self.engine.address} has not answered yet"
        self.cores = 1
        self.changed = Bell()
        self.returned = asyncio.Event()
        self._attributes: dict[str, str] = {}
        self._tasks: set[asyncio.Task[Any]] = set()

    def open(self) -> None:
        if not self._is_open:
            self._is_open = True
            self._report()
            self.spawn(self._keep_watch())

    def doubt(self) -> None:
        self._doubt.set()

    def spawn(self, work: Coroutine[Any, Any, Result]) -> asyncio.Task[Result]:
        """It ends with `close` at the latest."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._reap)
        return task

    async def until_up(self, tell: Progress | None = None) -> None:
        if tell and self.is_down:
            tell(f"Waiting for Docker: {self.trouble}")
        while not self.is_up:
            await self.changed.wait()

    async def patiently(self, work: Callable[[], Awaitable[Result]], tell: Progress | None = None) -> Result:
        """Does it again after an outage, so it must bear being repeated. Only an outage has no limit."""
        setbacks = Setbacks(self, tell)
        while True:
            await self.until_up(tell)
            try:
                return await work()
            except EngineAwayError as error:
                await setbacks.note(error)
            except DriverError as error:
                # An engine that is shutting down fails what it was doing with all sorts of words.
                if not error.is_recoverable or await self.answers():
                    raise
                await sleep(_RETRY_PAUSE)

    async def answers(self) -> bool:
        try:
            await self._ping()
        except (EngineAwayError, RefusalError):
            return False
        return True

    async def close(self) -> None:
        while tasks := list(self._tasks):
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
        await self.engine.close()

    def _reap(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()) and not isinstance(error, DriverError):
            log.error("The docker driver failed", exc_info=error)

    async def _keep_watch(self) -> None:
        while True:
            try:
                if self.is_up:
                    await self._ping()
                else:
                    await self.engine.negotiate(_PING_TIMEOUT)
                    self._attributes = await self._describe()
                    self.returned.set()
                self._note("")
            except DriverError as error:
                self._note(str(error))
                await self.engine.give_up()
                await sleep(_PING_INTERVAL // 4 if self._attributes else _PING_INTERVAL)
            else:
                await sleep(_RETRY_PAUSE)
                await wait_and_clear(self._doubt, _PING_INTERVAL)

    async def _ping(self) -> None:
        await self.engine.call("GET", "/_ping", timeout_ns=_PING_TIMEOUT)

    async def _describe(self) -> dict[str, str]:
        info = await self.engine.call("GET", "/info", timeout_ns=_INFO_TIMEOUT) or {}
        bridge = await self.engine.find("GET", "/networks/bridge", timeout_ns=_INFO_TIMEOUT) or {}
        self.cores = info.get("NCPU") or 1
        subnets = (bridge.get("IPAM") or {}).get("Config") or [{}]
        subnet = subnets[0].get("Subnet")
        found = {
            "version": info.get("ServerVersion"),
            "os_type": info.get("OSType"),
            "runtimes": ",".join(sorted(info.get("Runtimes") or ())),
            # At its first start an engine names no gateway, and takes the first address.
            "bridge_ip": subnets[0].get("Gateway") or (subnet and str(ip_network(subnet, strict=False)[1])),
            "privileged.enabled": self._settings.allow_privileged and "true",
            "volumes.enabled": self._settings.allow_volumes and "true",
        }
        return {f"driver.docker.{key}": each for key, each in found.items() if each}

    def _note(self, trouble: str) -> None:
        if trouble == self.trouble:
            return
        if trouble and self.is_up:
            log.warning("The Docker engine is away", cause=trouble)
        elif not trouble:
            log.info("The Docker engine answers", endpoint=self.engine.address)
        self.trouble, self.is_up, self.is_down = trouble, not trouble, bool(trouble)
        self._report()
        self.changed.ring()

    def _report(self) -> None:
        # Attributes outlast an outage, or what is constrained to them would no longer fit its node.
        health = DriverHealth(
            is_detected=bool(self._attributes), trouble=self.trouble, attributes=self._attributes
        )
        if not self._is_allowed:
            health = DriverHealth(is_detected=False, trouble="the agent's config does not allow it")
        self._board.report("docker", health)
