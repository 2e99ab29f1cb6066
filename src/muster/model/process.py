"""One start of one task, as the node and its driver speak of it."""

from typing import Any

from msgspec import Struct

from muster.model.confidential import Confidential
from muster.model.task import LogConfig


class Launch(Confidential, frozen=True, kw_only=True):
    """Everything that a driver needs to start a task. Variables are already interpolated."""

    process_id: str  # "<allocation id>/<task>/<attempt>". One id is started at most once.
    config: dict[str, Any]
    environment: dict[str, str]
    task_folder: str
    log_prefix: str  # Logs are "<log_prefix>.stdout.N" and "<log_prefix>.stderr.N".
    log_config: LogConfig
    cores: tuple[int, ...] = ()  # The only ones that it may run on, if any are named.


class Exit(Struct, frozen=True, kw_only=True):
    code: int  # 128 plus the signal's number, if a signal ended it; -1 if it cannot be known.
    signal: int = 0
    message: str = ""  # Why the code cannot be known, when it cannot.


class Process(Struct, frozen=True, kw_only=True):
    """What a driver knows of a start. It keeps this until it is told to forget it."""

    id: str
    pid: int
    exit: Exit | None = None


class CommandResult(Struct, frozen=True, kw_only=True):
    code: int | None  # None if the command ran out of time and was killed.
    output: str  # Standard output and error together, cut to a bounded size.
