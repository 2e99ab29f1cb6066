"""Runs a task as a plain process, with no isolation but its group's network."""

import os
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated

import msgspec

from muster.drivers.driver import DriverError
from muster.drivers.exec.settings import ExecSettings
from muster.drivers.programs import MAX_SHOWN_CHARACTERS, BaseConfig, make_executable, places_of, read_config
from muster.drivers.supervisor.protocol import Program
from muster.drivers.users import environment_for, permitted_account, user_of
from muster.model.process import Launch


class _Config(BaseConfig, kw_only=True):
    command: str
    oom_score_adj: Annotated[int, msgspec.Meta(ge=0, le=1000)] = 0
    denied_envvars: tuple[str, ...] = ()


def raw_program(launch: Launch, settings: ExecSettings, command: Sequence[str] | None) -> Program:
    """The task's own, or a command's beside it."""
    config, account = read_config(launch, _Config), permitted_account(launch, settings)
    command = [config.command, *config.args] if command is None else command
    task_folder = Path(launch.task_folder).absolute()
    is_other_user = bool(launch.user) and os.geteuid() == 0
    environment = environment_for(account, launch.environment) if is_other_user else launch.environment
    if denied := (*settings.plugin("raw_exec").denied_envvars, *config.denied_envvars):
        environment = {
            name: value
            for name, value in environment.items()
            if not any(fnmatchcase(name, pattern) for pattern in denied)
        }
    program = Program(
        arguments=[_find_executable(command, task_folder, launch), *command[1:]],
        environment=environment,
        folder=config.work_dir or str(task_folder),
        oom_score_adjustment=config.oom_score_adj,
        cores=list(launch.cores),
    )
    if is_other_user:
        program["user"] = user_of(account, None)
    if launch.sandbox:
        program["network"] = launch.sandbox.path
    return program


def _find_executable(command: Sequence[str], task_folder: Path, launch: Launch) -> str:
    named, on_path = places_of(command, str(task_folder), launch)
    for place in filter(os.path.isfile, named):
        if not os.access(place, os.X_OK):
            make_executable(place, task_folder)
        return place
    for place in filter(os.path.isfile, on_path):
        if os.access(place, os.X_OK):
            return place
    where = "" if command[0].startswith("/") else " in local/, the task's folder or PATH"
    raise DriverError(f"cannot find the command {command[0][:MAX_SHOWN_CHARACTERS]!r}{where}")
