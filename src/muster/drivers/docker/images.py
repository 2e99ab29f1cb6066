"""Gets images, and removes those that it got once no task has used them for a while."""

import asyncio
import json
import os
import stat
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

from muster.drivers.docker.credentials import Credentials, find_credentials
from muster.drivers.docker.engine import RefusalError
from muster.drivers.docker.link import Link
from muster.drivers.docker.pull import Pull, split_reference
from muster.drivers.docker.records import replace_file
from muster.drivers.docker.settings import DockerSettings
from muster.drivers.driver import DriverError, Progress
from muster.host.runtime import sleep
from muster.text.duration import MINUTE, SECOND, format_duration


class Images:
    def __init__(self, folder: Path, settings: DockerSettings, link: Link) -> None:
        self._settings, self._link, self._engine = settings, link, link.engine
        self._file = folder / "images.json"
        self._pulls: dict[tuple[str, str], tuple[Pull, asyncio.Task[None]]] = {}
        self._last_use: dict[str, int] = {}  # By id, of those that were not there before this node got them.
        self._removing = asyncio.Lock()

    async def inspect(self, image: str) -> Any:
        if any(part in ("", ".", "..") for part in image.split("/")):  # It would be another path of the API.
            raise DriverError(f'"{image}" is not the name of an image')
        async with self._removing:
            found = await self._engine.find("GET", f"/images/{quote(image, safe='/:@')}/json")
        if found and found["Id"] in self._last_use:
            self._last_use[found["Id"]] = time.monotonic_ns()
        return found

    async def ensure(self, image: str, config: dict[str, Any], timeout_ns: int, tell: Progress) -> None:
        """Of a task's config it reads auth, auth_soft_fail and force_pull."""

        async def attempt() -> None:
            before = await self.inspect(image)
            if before and not config.get("force_pull") and split_reference(image)[1] != "latest":
                return
            try:
                credentials = await find_credentials(image, config.get("auth", {}), self._settings)
            except DriverError:
                if not config.get("auth_soft_fail"):
                    raise
                credentials = {}
            tell("Downloading image")
            await self._join_pull(image, credentials, timeout_ns, tell, before and before["Id"])

        await self._link.patiently(attempt, tell)

    async def load(self, image: str, path: str, timeout_ns: int, tell: Progress) -> None:
        async def send() -> None:
            try:
                archive = os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb")
            except OSError as error:
                raise DriverError(f"cannot load {Path(path).name}: {error.strerror}") from None
            with archive:
                if not stat.S_ISREG(os.fstat(archive.fileno()).st_mode):
                    raise DriverError(f"cannot load {Path(path).name}: it is not a plain file")
                async with self._engine.stream("POST", "/images/load?quiet=1", data=archive) as response:
                    async for line in response.content:
                        if line.startswith(b"{") and (cause := json.loads(line).get("error")):
                            raise DriverError(f"cannot load {Path(path).name}: {cause}")

        async def attempt() -> None:
            try:
                async with asyncio.timeout(timeout_ns / SECOND):
                    await send()
            except TimeoutError:
                cause = f"it took longer than its timeout of {format_duration(timeout_ns)}"
                raise DriverError(f"cannot load {Path(path).name}: {cause}", is_recoverable=True) from None

        before = await self._link.patiently(lambda: self.inspect(image), tell)
        tell("Loading image")
        await self._link.patiently(attempt, tell)
        if not await self._link.patiently(lambda: self._claim(image, before and before["Id"])):
            raise DriverError(f"{Path(path).name} does not hold the image {image}")

    async def keep_collecting(self, in_use: Callable[[], set[str]]) -> None:
        with suppress(OSError, ValueError):
            self._last_use |= dict.fromkeys(json.loads(self._file.read_bytes()), time.monotonic_ns())
        delay = self._settings.image_delay
        while self._settings.removes_images:
            await sleep(min(max(delay // 4, SECOND), MINUTE))
            for image in list(self._last_use):
                if image in in_use() or self._pulls:
                    self._last_use[image] = time.monotonic_ns()
                elif time.monotonic_ns() - self._last_use[image] > delay and self._link.is_up:
                    with suppress(DriverError):
                        await self._remove(image)

    async def _remove(self, image: str) -> None:
        """Never by force, so the engine keeps one that any container uses, or that has a second name."""
        async with self._removing:
            try:
                await self._engine.find("DELETE", f"/images/{image}")
            except RefusalError:
                self._last_use[image] = time.monotonic_ns()
            else:
                del self._last_use[image]
                self._save()

    async def _join_pull(
        self, image: str, credentials: Credentials, timeout_ns: int, tell: Progress, former_id: str | None
    ) -> None:
        key = (image, json.dumps(credentials, sort_keys=True))  # Nobody rides on another's password.

        async def run() -> None:
            await pull.run(self._engine, self._settings.pull_activity_timeout)
            await self._claim(image, former_id)

        if key not in self._pulls or self._pulls[key][1].done():
            pull = Pull(image, credentials)
            self._pulls[key] = (pull, self._link.spawn(run()))
        pull, task = self._pulls[key]
        pull.listeners.append(tell)
        try:
            async with asyncio.timeout(timeout_ns / SECOND):
                await asyncio.shield(task)
        except TimeoutError:
            raise pull.failure(f"it took longer than its timeout of {format_duration(timeout_ns)}") from None
        finally:
            pull.listeners.remove(tell)
            if not pull.listeners:
                task.cancel()
                if self._pulls.get(key) == (pull, task):
                    del self._pulls[key]

    async def _claim(self, image: str, former_id: str | None) -> bool:
        """Whether it is there."""
        if (found := await self.inspect(image)) and found["Id"] != former_id:
            self._last_use[found["Id"]] = time.monotonic_ns()
            self._save()
        return bool(found)

    def _save(self) -> None:
        with suppress(OSError):
            replace_file(self._file, json.dumps(list(self._last_use)).encode())
