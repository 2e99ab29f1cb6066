"""The drivers whose tasks are the supervisor's children."""

from collections.abc import Collection
from pathlib import Path

from muster.drivers.driver import Driver
from muster.drivers.exec.settings import ExecSettings
from muster.drivers.health import HealthBoard
from muster.drivers.raw_exec import RawExec
from muster.model.driver import DriverHealth


def open_supervised(
    data_folder: Path, settings: ExecSettings, board: HealthBoard, allowed: Collection[str]
) -> dict[str, Driver]:
    """Also those that are not allowed: tasks from before must still be watched and stopped."""
    board.report("raw_exec", DriverHealth())
    return dict.fromkeys(("raw_exec", "exec", "java"), RawExec(data_folder / "supervisor"))
