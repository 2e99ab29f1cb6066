"""What raw_exec, exec and java share in making a program of a task's config."""

import os
import stat
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from muster.drivers.driver import DriverError
from muster.model.process import Launch

MAX_SHOWN_CHARACTERS = 200


class BaseConfig(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    args: list[str] = []
    work_dir: str = ""


_Config = TypeVar("_Config", bound=BaseConfig)


def read_config(launch: Launch, kind: type[_Config]) -> _Config:
    given = {key: value for key, value in launch.config.items() if value is not None}
    if isinstance(given.get("args"), list):  # HCL lets a number or a bool stand for its text.
        given["args"] = [
            msgspec.json.encode(item).decode() if isinstance(item, int | float) else item
            for item in given["args"]
        ]
    try:
        config = msgspec.convert(given, kind, strict=False)
    except msgspec.ValidationError as error:
        raise DriverError(f"the {launch.driver} config is not valid: {error}") from None
    if config.work_dir and not config.work_dir.startswith("/"):
        raise DriverError(
            f"work_dir must be an absolute path, not {config.work_dir[:MAX_SHOWN_CHARACTERS]!r}"
        )
    return config


def places_of(command: Sequence[str], task_folder: str, launch: Launch) -> tuple[list[str], list[str]]:
    """Where its executable may be: as the job names it, and then on the PATH."""
    if not command or not command[0]:
        raise DriverError("the command is empty")
    name = command[0]
    named = [f"{task_folder}/local/{name}", f"{task_folder}/{name}", *([name] if name[0] == "/" else [])]
    folders = launch.environment.get("PATH", os.defpath).split(":") if "/" not in name else []
    return named, [f"{each if each.startswith('/') else f'{task_folder}/{each}'}/{name}" for each in folders]


def make_executable(path: str, task_folder: Path) -> None:
    """Jobs rely on this for what a template or an artifact wrote. No link leads it to another's file."""
    with suppress(OSError, ValueError):
        descriptor = os.open(path, os.O_PATH)
        try:
            file, found, own = (
                Path(f"/proc/self/fd/{descriptor}"),
                os.fstat(descriptor),
                task_folder.resolve(),
            )
            is_own = any(file.readlink().is_relative_to(each) for each in (own, own.parent / "alloc"))
            if is_own and stat.S_ISREG(found.st_mode) and found.st_nlink == 1 and not found.st_mode & 0o100:
                file.chmod(found.st_mode & 0o777 | (found.st_mode & 0o444) >> 2)
        finally:
            os.close(descriptor)
