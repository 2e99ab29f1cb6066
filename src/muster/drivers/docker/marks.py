"""Tells this node's containers from everybody else's."""

import hashlib
import json
import os
import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from muster.drivers.docker.engine import Engine, RefusalError
from muster.drivers.driver import DriverError
from muster.host.runtime import sleep
from muster.text.duration import MILLISECOND

ANCHOR = "nomad_init_"

_OWNER = "muster.owner"
_PURPOSE = "muster.purpose"  # A process id, or ANCHOR and an allocation id.
_NOMAD_PREFIX = "com.hashicorp.nomad."
_CONFLICT_TRIES = 100
_CONFLICT_PAUSE = 100 * MILLISECOND


class Sighting(NamedTuple):
    container_id: str
    purpose: str


def digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:32]


def container_name(purpose: str) -> str:
    """Nomad's, since jobs name each other's containers by it. All attempts of a task share it."""
    allocation_id, _, rest = purpose.partition("/")
    name = f"{rest.rpartition('/')[0]}-{allocation_id}" if rest else purpose
    plain = re.sub("[^a-zA-Z0-9_.-]", "_", name).lstrip("_.-")
    return name if plain == name and len(name) > 1 else f"{digest(name)[:8]}-{plain}"


class Marks:
    """The mark comes from the data folder's path, so it outlasts the folder."""

    def __init__(self, folder: Path, engine: Engine, extra_labels: tuple[str, ...]) -> None:
        self._mark, self._engine, self._patterns = digest(str(folder)), engine, ("alloc_id", *extra_labels)

    def labels(self, purpose: str, facts: dict[str, str]) -> dict[str, str]:
        chosen = {
            _NOMAD_PREFIX + name: value
            for name, value in facts.items()
            if value and any(fnmatchcase(name, pattern) for pattern in self._patterns)
        }
        return chosen | {_OWNER: self._mark, _PURPOSE: purpose}

    async def survey(self) -> list[Sighting]:
        filters = json.dumps({"label": [f"{_OWNER}={self._mark}"]})
        return [
            Sighting(each["Id"], purpose)
            for each in await self._engine.call("GET", "/containers/json", all="1", filters=filters)
            if (purpose := self._purpose(each["Labels"], each["Names"] or []))
        ]

    async def holder(self, purpose: str) -> tuple[str, Any] | None:
        """The purpose and the details of the container that has the name. It may be another attempt's."""
        name = container_name(purpose)
        if (details := await self._engine.find("GET", f"/containers/{name}/json")) is None:
            return None
        if found := self._purpose(details["Config"]["Labels"] or {}, [details["Name"]]):
            return found, details
        raise DriverError(f"there is a container named {name} already, and it is not this node's")

    async def create(self, purpose: str, request: dict[str, Any]) -> Any:
        """Its details. The engine may still be at work on the same request, from an agent that was killed."""
        for tries_left in reversed(range(_CONFLICT_TRIES)):
            try:
                made = await self._engine.call(
                    "POST", "/containers/create", request, name=container_name(purpose)
                )
                return await self._engine.call("GET", f"/containers/{made['Id']}/json")
            except RefusalError as error:
                if error.status != 409 or not tries_left:
                    raise
            if (held := await self.holder(purpose)) and held[0] == purpose:
                return held[1]
            await sleep(_CONFLICT_PAUSE)
        raise AssertionError

    async def remove(self, container_id: str) -> None:
        """Kills it if need be, and returns when it is gone."""
        for tries_left in reversed(range(_CONFLICT_TRIES)):
            try:
                await self._engine.find("DELETE", f"/containers/{container_id}", force="1", v="1")
                return
            except RefusalError as error:
                if error.status != 409 or not tries_left:  # Which is "its removal is in progress".
                    raise
            await sleep(_CONFLICT_PAUSE)

    def _purpose(self, labels: dict[str, str], names: list[str]) -> str:
        """The name counts too: whoever runs a `docker commit` of a task inherits its labels."""
        purpose = labels.get(_PURPOSE, "")
        return purpose if labels.get(_OWNER) == self._mark and f"/{container_name(purpose)}" in names else ""
