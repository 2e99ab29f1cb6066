"""One download of an image, which any number of tasks may wait for."""

import asyncio
import base64
import json
import time
from typing import Any

from muster.drivers.docker.credentials import Credentials
from muster.drivers.docker.engine import Engine, RefusalError
from muster.drivers.driver import DriverError, Progress
from muster.model.task_phrases import CANNOT_PULL
from muster.text.duration import SECOND, format_duration

_FIRST_PROGRESS = 10 * SECOND  # Each later event takes three times as long, since a task keeps only ten.


def split_reference(image: str) -> tuple[str, str]:
    """Its repository, and its tag or digest. Without either the engine would pull every tag."""
    name, _, digest = image.partition("@")
    repository, colon, tag = name.rpartition(":")
    if not colon or "/" in tag:
        repository, tag = name, "latest"
    return repository, digest or tag


class Pull:
    def __init__(self, image: str, credentials: Credentials) -> None:
        self._image, self._credentials = image, credentials
        self.listeners: list[Progress] = []
        self._layers: dict[str, tuple[int, int]] = {}  # Bytes that have come, and all.

    async def run(self, engine: Engine, activity_timeout: int) -> None:
        repository, tag = split_reference(self._image)
        header = base64.urlsafe_b64encode(json.dumps(self._credentials).encode()).decode()
        options = {"params": {"fromImage": repository, "tag": tag}, "headers": {"X-Registry-Auth": header}}
        began, due = time.monotonic_ns(), _FIRST_PROGRESS
        try:
            async with (
                asyncio.timeout(activity_timeout / SECOND) as silence,
                engine.stream("POST", "/images/create", **options) as response,
            ):
                async for line in response.content:
                    silence.reschedule(asyncio.get_running_loop().time() + activity_timeout / SECOND)
                    self._note(json.loads(line.strip() or "{}"))
                    if time.monotonic_ns() - began >= due:
                        due *= 3
                        self._tell_progress()
        except TimeoutError:
            raise self.failure(f"nothing came for {format_duration(activity_timeout)}") from None
        except RefusalError as error:
            raise self.failure(str(error), is_recoverable=error.is_recoverable) from None

    def failure(self, cause: str, *, is_recoverable: bool = True) -> DriverError:
        for key in ("password", "identitytoken"):  # A registry's words are passed on, whatever they are.
            if secret := self._credentials.get(key):
                cause = cause.replace(secret, "(hidden)")
        return DriverError(f"{CANNOT_PULL}{self._image}: {cause[:1000]}", is_recoverable=is_recoverable)

    def _note(self, news: dict[str, Any]) -> None:
        if cause := news.get("error") or news.get("errorDetail", {}).get("message"):
            raise self.failure(cause)
        layer, status, detail = news.get("id", ""), news.get("status"), news.get("progressDetail") or {}
        if status == "Downloading":
            self._layers[layer] = (detail.get("current", 0), detail.get("total", 0))
        elif status == "Download complete" and layer in self._layers:
            self._layers[layer] = (self._layers[layer][1],) * 2

    def _tell_progress(self) -> None:
        come, whole = (sum(sizes[index] for sizes in self._layers.values()) / 1e6 for index in (0, 1))
        for tell in self.listeners:
            tell(f"Docker image pull progress: {come:.1f} of {whole:.1f} MB so far known")
