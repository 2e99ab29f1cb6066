"""Runs a task as a plain process of the agent's user, with no isolation."""

import os
import stat
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from pathlib import Path
from signal import SIGINT
from typing import Annotated

import msgspec

from muster.drivers.driver import Console, DriverError, Progress
from muster.drivers.signals import signal_number
from muster.drivers.supervisor.client import SupervisorClient
from muster.drivers.supervisor.protocol import Program
from muster.model.console import TerminalSize
from muster.model.process import CommandResult, Launch, Process
from muster.model.usage import TaskReading

_MAX_SHOWN_CHARACTERS = 200


class _Config(msgspec.Struct, forbid_unknown_fields=True):
    command: str
    args: list[str] = []
    work_dir: str = ""
    oom_score_adj: Annotated[int, msgspec.Meta(ge=0, le=1000)] = 0


class RawExec:
    def __init__(self, folder: Path) -> None:
        self._supervisor = SupervisorClient(folder)

    async def open(self, on_exit: Callable[[Process], None]) -> list[Process]:
        return await self._supervisor.open(on_exit)

    async def prepare(self, launch: Launch, tell: Progress) -> None:
        """It has no image."""

    async def start(self, launch: Launch) -> Process:
        if known := self._supervisor.find(launch.process_id):  # Its executable may be gone by now.
            return known
        config = _read_config(launch)
        return await self._supervisor.start(launch, _program(launch, config, [config.command, *config.args]))

    async def stop(self, process_id: str, signal: str, timeout_ns: int) -> None:
        try:
            number = signal_number(signal) if signal else SIGINT
        except DriverError:  # A signal that this host lacks must not make a task unstoppable.
            number = SIGINT
        await self._supervisor.stop(process_id, number, timeout_ns)

    async def signal(self, process_id: str, signal: str) -> None:
        await self._supervisor.signal(process_id, signal_number(signal))

    async def execute(self, launch: Launch, command: Sequence[str], timeout_ns: int) -> CommandResult:
        return await self._supervisor.execute(_program(launch, _read_config(launch), command), timeout_ns)

    def open_console(
        self, launch: Launch, command: Sequence[str], terminal: TerminalSize | None
    ) -> AbstractAsyncContextManager[Console]:
        program = _program(launch, _read_config(launch), command)
        return self._supervisor.open_console(launch.process_id, program, terminal)

    async def measure(self, process_ids: Sequence[str]) -> dict[str, TaskReading]:
        return await self._supervisor.measure(process_ids)

    async def forget(self, process_id: str) -> None:
        await self._supervisor.forget(process_id)

    async def close(self) -> None:
        await self._supervisor.close()


def _read_config(launch: Launch) -> _Config:
    given = {key: value for key, value in launch.config.items() if value is not None}
    if isinstance(given.get("args"), list):  # HCL lets a number or a bool stand for its text.
        given["args"] = [
            msgspec.json.encode(item).decode() if isinstance(item, int | float) else item
            for item in given["args"]
        ]
    try:
        config = msgspec.convert(given, _Config, strict=False)
    except msgspec.ValidationError as error:
        raise DriverError(f"the raw_exec config is not valid: {error}") from None
    if config.work_dir and not config.work_dir.startswith("/"):
        raise DriverError(
            f"work_dir must be an absolute path, not {config.work_dir[:_MAX_SHOWN_CHARACTERS]!r}"
        )
    return config


def _program(launch: Launch, config: _Config, command: Sequence[str]) -> Program:
    if not command or not command[0]:
        raise DriverError("the command is empty")
    task_folder = Path(launch.task_folder).absolute()
    executable = _find_executable(command[0], task_folder, launch.environment.get("PATH", os.defpath))
    return Program(
        arguments=[executable, *command[1:]],
        environment=launch.environment,
        folder=config.work_dir or str(task_folder),
        oom_score_adjustment=config.oom_score_adj,
        cores=list(launch.cores),
    )


def _find_executable(command: str, task_folder: Path, search_path: str) -> str:
    places = [f"{task_folder}/local/{command}", f"{task_folder}/{command}"]
    if command.startswith("/"):
        places.append(command)
    for place in places:
        if mode := _file_mode(place):
            if not mode & stat.S_IXUSR:
                _make_executable(Path(place), mode, task_folder)
            return place
    for folder in search_path.split(":") if "/" not in command else ():
        place = f"{folder}/{command}" if folder.startswith("/") else f"{task_folder}/{folder}/{command}"
        if _file_mode(place) and os.access(place, os.X_OK):
            return place
    where = "" if command.startswith("/") else " in local/, the task's folder or PATH"
    raise DriverError(f"cannot find the command {command[:_MAX_SHOWN_CHARACTERS]!r}{where}")


def _file_mode(path: str) -> int:
    """0 for anything but a plain file."""
    try:
        mode = os.stat(path).st_mode  # noqa: PTH116  (Making a Path costs more than the call.)
    except (OSError, ValueError):
        return 0
    return mode if stat.S_ISREG(mode) else 0


def _make_executable(path: Path, mode: int, task_folder: Path) -> None:
    """Jobs rely on this for scripts that a template wrote. The host's own files are left as they are."""
    with suppress(OSError):
        if path.resolve().is_relative_to(task_folder.resolve().parent):
            path.chmod(stat.S_IMODE(mode) | (mode & 0o444) >> 2)
