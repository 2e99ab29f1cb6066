"""What is kept of each container, so that an agent that starts without its engine knows what runs."""

import shutil
from contextlib import suppress
from pathlib import Path

import msgspec
import psutil

from muster.drivers.docker.marks import digest
from muster.model.process import DriverNetwork, Exit, Process
from muster.model.task import LogConfig


class Record(msgspec.Struct, kw_only=True):
    version: int = 1
    process_id: str
    boot_id: str = ""  # Of the boot in which it was started. Empty from a release that kept none.
    container_id: str = ""  # Empty until its start has been seen to succeed.
    pid: int = 0
    is_local: bool = False  # Its pid was seen in this machine's /proc.
    network: DriverNetwork | None = None
    ports: dict[str, int] = {}  # By label, as its network will have them.
    prefers_ipv6: bool = False
    image: str = ""
    has_terminal: bool = False
    usual_signal: str = "SIGTERM"
    log_prefix: str = ""  # Empty if its output is not collected.
    log_config: LogConfig = LogConfig()
    kill_at: int | None = None  # On the monotonic clock, which lasts as long as any container.
    unsent_signal: str = ""
    exit: Exit | None = None
    is_forgotten: bool = False

    @property
    def process(self) -> Process:
        return Process(id=self.process_id, pid=self.pid, exit=self.exit, network=self.network)


def replace_file(path: Path, content: bytes) -> None:
    """Whole or not at all. It is not synced, since no container outlives its machine."""
    path.parent.mkdir(parents=True, exist_ok=True)
    (draft := path.with_suffix(".new")).write_bytes(content)
    draft.replace(path)


class Records:
    def __init__(self, folder: Path) -> None:
        self._folder = folder / "containers"

    def folder(self, process_id: str) -> Path:
        """For the record, and the container's other files. No task can reach it."""
        return self._folder / digest(process_id)

    def load(self) -> list[Record]:
        found = []
        for folder in self._folder.glob("*"):
            try:
                found.append(msgspec.json.decode((folder / "record").read_bytes(), type=Record))
            except (FileNotFoundError, msgspec.DecodeError):  # Its container is found by its mark.
                shutil.rmtree(folder, ignore_errors=True)
        return found

    def predates_boot(self, record: Record) -> bool:
        """By the wall clock, which may have been set since."""
        with suppress(OSError):
            return (self.folder(record.process_id) / "record").stat().st_mtime < psutil.boot_time()
        return False

    def save(self, record: Record) -> None:
        replace_file(self.folder(record.process_id) / "record", msgspec.json.encode(record))

    def try_to_save(self, record: Record) -> None:
        """A full disk must not keep a task from being stopped, or its end from being told."""
        with suppress(OSError):
            self.save(record)

    def drop(self, process_id: str) -> None:
        shutil.rmtree(self.folder(process_id), ignore_errors=True)
