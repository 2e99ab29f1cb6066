"""Puts one artifact into an allocation's folder."""

from pathlib import Path

from muster.drivers.driver import DriverError
from muster.model.artifact import Artifact
from muster.node.artifacts.settings import ArtifactSettings


class Fetcher:
    def __init__(self, settings: ArtifactSettings) -> None:
        self._settings = settings

    async def fetch(self, artifact: Artifact, allocation_folder: Path, destination: str, user: str) -> None:
        """Variables are filled in. `destination` is from the allocation's folder, unless it is absolute.

        `user` is the task's. It may be cancelled or repeated. Raises DriverError.
        """
        raise DriverError("artifacts cannot be fetched")
