"""Makes the docker driver."""

from pathlib import Path

from muster.drivers.anchors import Anchors
from muster.drivers.docker.settings import DockerSettings
from muster.drivers.driver import Driver
from muster.drivers.health import HealthBoard


def open_docker(
    data_folder: Path, settings: DockerSettings, board: HealthBoard, *, is_allowed: bool
) -> tuple[Driver, Anchors] | None:
    """None if it is not allowed, and has no container left from when it was. Then it touches no socket."""
    folder = data_folder.resolve() / "docker"
    if not is_allowed and not any(folder.glob("*/*")):
        return None
    from muster.drivers.docker.driver import Docker

    driver = Docker(folder, settings, board, is_allowed=is_allowed)
    return driver, driver.anchors
