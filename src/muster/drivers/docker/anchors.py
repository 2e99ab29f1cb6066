"""The idle containers that hold network namespaces."""

import asyncio
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

from muster.drivers.anchors import Anchor
from muster.drivers.docker.images import Images
from muster.drivers.docker.link import Link
from muster.drivers.docker.marks import ANCHOR, Marks
from muster.drivers.docker.settings import DockerSettings
from muster.drivers.driver import DriverError, Progress


class PauseContainers:
    """An empty file is made before each and removed after it, so they can be listed without the engine."""

    def __init__(
        self, folder: Path, settings: DockerSettings, link: Link, marks: Marks, images: Images
    ) -> None:
        self._folder, self._settings = folder / "anchors", settings
        self._link, self._marks, self._images = link, marks, images
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def ensure(
        self, allocation_id: str, hostname: str, labels: dict[str, str], tell: Progress
    ) -> Anchor:
        self._link.open()
        await self._link.until_up(tell)
        async with self._turns[allocation_id]:
            try:
                self.note(allocation_id)
                return await self._link.patiently(
                    partial(self._ensure, allocation_id, hostname, labels, tell), tell
                )
            except (DriverError, OSError) as error:
                raise DriverError(
                    f"cannot start the container that holds the network: {error}",
                    is_recoverable=getattr(error, "is_recoverable", False),
                ) from None

    async def remove(self, allocation_id: str) -> None:
        self._link.open()
        if not (self._folder / allocation_id).exists():
            return
        if not self._link.is_up:
            raise DriverError(self._link.trouble, is_recoverable=True)
        async with self._turns[allocation_id]:
            if held := await self._marks.holder(ANCHOR + allocation_id):
                await self._marks.remove(held[1]["Id"])
            (self._folder / allocation_id).unlink(missing_ok=True)
        self._turns.pop(allocation_id, None)

    async def allocation_ids(self) -> list[str]:
        return self.noted()

    def noted(self) -> list[str]:
        return sorted(path.name for path in self._folder.glob("*"))

    def note(self, allocation_id: str) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        (self._folder / allocation_id).touch()

    async def _ensure(
        self, allocation_id: str, hostname: str, labels: dict[str, str], tell: Progress
    ) -> Anchor:
        engine, details = self._link.engine, None
        if held := await self._marks.holder(ANCHOR + allocation_id):
            details = held[1]
            if details["State"]["Running"]:
                return Anchor(details["Id"], details["State"]["Pid"])
            await self._marks.remove(details["Id"])
        image = self._settings.infra_image
        await self._images.ensure(
            image, {"auth_soft_fail": True}, self._settings.infra_image_pull_timeout, tell
        )
        request: dict[str, Any] = {
            "Image": image,
            "Hostname": hostname,
            "Labels": self._marks.labels(ANCHOR + allocation_id, labels),
            "HostConfig": {"NetworkMode": "none", "CapDrop": ["ALL"], "LogConfig": {"Type": "none"}},
        }
        path = f"/containers/{(await self._marks.create(ANCHOR + allocation_id, request))['Id']}"
        await engine.call("POST", f"{path}/start")
        details = await engine.call("GET", f"{path}/json")
        if not details["State"]["Running"]:
            raise DriverError(f"the infra_image {image} ended at once", is_recoverable=True)
        return Anchor(details["Id"], details["State"]["Pid"])
