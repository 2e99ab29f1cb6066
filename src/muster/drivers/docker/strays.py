"""Removes the containers that are this node's and belong to nothing."""

import asyncio
import time
from contextlib import suppress

import structlog

from muster.drivers.docker.anchors import PauseContainers
from muster.drivers.docker.fleet import Fleet
from muster.drivers.docker.link import Link
from muster.drivers.docker.marks import ANCHOR, Marks, Sighting, container_name
from muster.drivers.docker.settings import DockerSettings
from muster.drivers.driver import DriverError
from muster.host.runtime import wait_and_clear
from muster.text.duration import MINUTE

_STOP_SECONDS = "5"
_CLAIM_PATIENCE = MINUTE  # For the node to ask again for a start that the last agent began.

log = structlog.get_logger()


class Sweeper:
    def __init__(
        self, settings: DockerSettings, link: Link, marks: Marks, fleet: Fleet, anchors: PauseContainers
    ) -> None:
        self._settings, self._link, self._marks = settings, link, marks
        self._fleet, self._anchors = fleet, anchors
        self.adopts = True  # While the node can still be told of one. It then stops it when it sees fit.
        self._has_swept = asyncio.Event()

    async def settle(self) -> None:
        """Wait for the first sweep: a stray may hold the port of the task that replaces it."""
        await self._has_swept.wait()

    async def run(self) -> None:
        await self._link.until_up()
        first_contact = time.monotonic_ns()
        while True:
            self._link.returned.clear()
            if time.monotonic_ns() - first_contact >= _CLAIM_PATIENCE:
                self._fleet.abandon_interrupted_starts()
            try:
                with suppress(DriverError, OSError):
                    await self._link.patiently(self._sweep)
            finally:
                self._has_swept.set()
            await wait_and_clear(self._link.returned, self._settings.stray_period)

    def _known(self) -> set[str]:
        return self._fleet.known() | {ANCHOR + each for each in self._anchors.noted()}

    async def _sweep(self) -> None:
        if self.adopts:
            await self._fleet.adopt_interrupted_starts()
        known = self._known()
        found = await self._marks.survey()
        known |= self._known()  # What came or went meanwhile is left for the next time.
        strays = [each for each in found if each.purpose not in known]
        await asyncio.gather(*(self._deal_with(each) for each in strays))

    async def _deal_with(self, stray: Sighting) -> None:
        engine, path = self._link.engine, f"/containers/{stray.container_id}"
        details = await engine.find("GET", f"{path}/json")
        if details is None or stray.purpose in self._known():
            return
        if self.adopts and details["State"]["Running"]:
            if stray.purpose.startswith(ANCHOR):
                self._anchors.note(stray.purpose.removeprefix(ANCHOR))
            else:
                self._fleet.adopt(stray.purpose, details)
        elif self._settings.removes_strays:
            log.warning(
                "Removing a container that belongs to no allocation", name=container_name(stray.purpose)
            )
            await engine.find("POST", f"{path}/stop", t=_STOP_SECONDS)
            await self._marks.remove(stray.container_id)
        else:
            log.warning("A container belongs to no allocation", name=container_name(stray.purpose))
