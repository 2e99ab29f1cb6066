"""A node's network namespaces, made with the CNI plugins."""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import TypeVar
from weakref import WeakValueDictionary

import structlog

from muster.drivers.anchors import Anchors
from muster.drivers.driver import DriverError, Progress
from muster.drivers.health import HealthBoard
from muster.host.runtime import to_its_end
from muster.model.driver import DriverHealth
from muster.model.network import Sandbox
from muster.model.node import BRIDGE
from muster.node.network.builder import Builder
from muster.node.network.marks import Marks
from muster.node.network.networks import SandboxRequest
from muster.node.network.readiness import examine
from muster.node.network.records import Place, places_in
from muster.node.network.resolver import read_resolver
from muster.node.network.settings import NetworkSettings

MAX_AT_ONCE = 4
_EXAMINATION_SECONDS = 30
_PORT_PAUSES = (0.05,) * 20 + (1,) * 59  # In seconds: a minute in all.
_NO_RESOLVER = (
    "The network has no DNS server, since the host's are on its loopback or IPv6. "
    "Set dns.servers in the network block, or client.task_dns"
)

Result = TypeVar("Result")

log = structlog.get_logger()


class CniNetworks:
    def __init__(
        self, settings: NetworkSettings, marks: Marks, anchors: Anchors | None, board: HealthBoard
    ) -> None:
        self._settings, self._marks, self._anchors, self._board = settings, marks, anchors, board
        self._builder = Builder(settings, marks)
        self._threads = ThreadPoolExecutor(MAX_AT_ONCE)
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._opening = asyncio.Lock()  # Keeps the first record and the removal of the bridge apart.
        self._complaints: dict[str, str] = {}

    async def open(self) -> None:
        self._report(await asyncio.to_thread(self._examine))

    async def ensure(self, request: SandboxRequest, tell: Progress) -> Sandbox:
        try:
            async with self._turn(request.allocation_id) as place:
                record = place.read()
                if record.is_complete and await self._finish(partial(self._builder.works, place, record)):
                    return place.sandbox(record)
                return await self._build(place, request, tell)
        except OSError as error:
            raise DriverError(f"cannot make the network namespace: {error}", is_recoverable=True) from None

    async def sweep(self, is_wanted: Callable[[str], bool]) -> bool:
        anchored = await self._anchored()
        known = {each.allocation_id for each in places_in(self._marks.folder)} | set(anchored or ())
        removals = [
            self._remove(each, is_wanted, has_anchor=each in (anchored or ()))
            for each in sorted(known)
            if not is_wanted(each)
        ]
        return all([*await asyncio.gather(*removals), await self._close_if_unused(), anchored is not None])

    async def _build(self, place: Place, request: SandboxRequest, tell: Progress) -> Sandbox:
        if request.has_containers and not self._anchors:
            raise DriverError("this node does not allow the docker driver")
        await self._wait_for_ports(request)
        async with self._opening:
            await self._finish(partial(self._builder.announce, place, has_anchor=request.has_containers))
        anchor = None
        if request.has_containers and self._anchors:
            anchor = await self._anchors.ensure(request.allocation_id, request.hostname, request.labels, tell)
        record = await self._finish(partial(self._builder.build, place, request, anchor))
        if record.address and not read_resolver(place.resolver).servers:
            tell(_NO_RESOLVER)
        return place.sandbox(record)

    async def _wait_for_ports(self, request: SandboxRequest) -> None:
        """An allocation that has just ended has its ports until it is swept, and its rules come first."""
        asked = {(port.address, port.value) for port in request.ports}

        def find_holder() -> str:
            for each in places_in(self._marks.folder):
                held = ((port.address, port.value) for port in each.read().ports)
                if each.allocation_id != request.allocation_id and not asked.isdisjoint(held):
                    return each.allocation_id
            return ""

        pauses = iter(_PORT_PAUSES)
        while asked and (holder := await asyncio.to_thread(find_holder)):
            if (pause := next(pauses, None)) is None:
                cause = self._complaints.get(holder, "it is yet to be removed")
                raise DriverError(
                    f"the network of allocation {holder[:8]} still has one of its ports: {cause}",
                    is_recoverable=True,
                )
            await asyncio.sleep(pause)

    async def _anchored(self) -> list[str] | None:
        """None while the engine cannot tell. A reboot takes the records away, and leaves the anchors."""
        if not self._anchors:
            return []
        with suppress(DriverError):
            return await self._anchors.allocation_ids()
        return None

    async def _remove(
        self, allocation_id: str, is_wanted: Callable[[str], bool], *, has_anchor: bool
    ) -> bool:
        async with self._turn(allocation_id) as place:
            if is_wanted(allocation_id):
                return True
            try:
                has_anchor = has_anchor or place.read().has_anchor  # It may be newer than the engine's list.
                if place.folder.exists():
                    await self._finish(partial(self._builder.dismantle, place))
                if self._anchors and has_anchor:
                    await self._anchors.remove(allocation_id)
            except (DriverError, OSError) as error:
                return self._complain(allocation_id, error)
        self._complaints.pop(allocation_id, None)
        return True

    async def _close_if_unused(self) -> bool:
        async with self._opening:
            try:
                if self._marks.folder.exists() and not places_in(self._marks.folder):
                    await self._finish(self._builder.close_if_unused)
            except (DriverError, OSError) as error:
                return self._complain("", error)
        self._complaints.pop("", None)
        return True

    def _complain(self, allocation_id: str, error: Exception) -> bool:
        if self._complaints.get(allocation_id) != str(error):
            self._complaints[allocation_id] = str(error)
            log.warning("Cannot remove a network yet", allocation=allocation_id, cause=str(error))
        return False

    @asynccontextmanager
    async def _turn(self, allocation_id: str) -> AsyncIterator[Place]:
        async with self._turns.setdefault(allocation_id, asyncio.Lock()):
            yield Place(self._marks.folder, allocation_id)

    async def _finish(self, work: Callable[[], Result]) -> Result:
        """Once it has begun, a cancellation waits for it: the next step must not meet it half done."""
        job = self._threads.submit(work)
        return await to_its_end(asyncio.wrap_future(job), job.cancel)

    def _examine(self) -> DriverHealth:
        try:
            return examine(self._settings, self._marks)
        except OSError as error:
            return DriverHealth(trouble=f"cannot examine the host's network: {error}")

    def _report(self, health: DriverHealth) -> None:
        self._board.report(BRIDGE, health)
        asyncio.get_running_loop().call_later(_EXAMINATION_SECONDS, self._examine_again)

    def _examine_again(self) -> None:
        outcome = asyncio.get_running_loop().run_in_executor(None, self._examine)
        outcome.add_done_callback(lambda done: self._report(done.result()))
