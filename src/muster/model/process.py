"""One start of one task, as the node and its driver speak of it."""

from typing import Any

from msgspec import Struct, field

from muster.model.confidential import Confidential
from muster.model.network import Dns, PortMapping, Sandbox
from muster.model.task import LogConfig


class Limits(Struct, frozen=True, kw_only=True):
    cpu: int = 0  # MHz
    node_cpu: int = 0
    memory_mb: int = 0
    memory_max_mb: int = 0  # 0 is `memory_mb`, and -1 is no limit.


class Mount(Struct, frozen=True, kw_only=True):
    source: str
    destination: str
    is_read_only: bool = False
    propagation: str = "private"  # Or host-to-task, or bidirectional.
    selinux_label: str = ""


class Launch(Confidential, frozen=True, kw_only=True):
    """Everything that a driver needs to start a task. Variables are already interpolated."""

    process_id: str  # "<allocation id>/<task>/<attempt>". One id is started at most once.
    config: dict[str, Any]
    environment: dict[str, str]
    task_folder: str
    log_prefix: str  # Logs are "<log_prefix>.stdout.N" and "<log_prefix>.stderr.N".
    log_config: LogConfig
    cores: tuple[int, ...] = ()  # The only ones that it may run on, if any are named.
    driver: str = "raw_exec"
    user: str = ""  # Empty for the agent's own, or the image's.
    limits: Limits = Limits()
    mounts: tuple[Mount, ...] = ()  # Of host volumes.
    ports: tuple[PortMapping, ...] = ()
    sandbox: Sandbox | None = None  # None for the host's network, or the driver's own.
    dns: Dns | None = None  # The group's. A sandbox's files have it already.
    labels: dict[str, str] = field(default_factory=dict)


class DriverNetwork(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """An address that the driver has given a task."""

    address: str = ""
    ports: dict[str, int] = {}  # By label: what the task listens on there.
    is_advertised: bool = False  # It is the one that address_mode "auto" means.


class Exit(Struct, frozen=True, kw_only=True):
    code: int  # 128 plus the signal's number, if a signal ended it; -1 if it cannot be known.
    signal: int = 0
    message: str = ""  # Why the code cannot be known, when it cannot.
    is_out_of_memory: bool = False


class Process(Struct, frozen=True, kw_only=True):
    """What a driver knows of a start. It keeps this until it is told to forget it."""

    id: str
    pid: int
    exit: Exit | None = None
    network: DriverNetwork | None = None


class CommandResult(Struct, frozen=True, kw_only=True):
    code: int | None  # None if the command ran out of time and was killed.
    output: str  # Standard output and error together, cut to a bounded size.
