"""Runs the programs that change the host's network. All of it blocks."""

import fcntl
import os
import shutil
import subprocess
import time
from collections.abc import Mapping
from pathlib import Path

from muster.drivers.driver import DriverError

NEEDED = ("ip", "iptables", "iptables-save", "timeout")
USUAL_SECONDS = 60
_KILLED = (-9, 137)
_POLL_SECONDS = 0.02


def search_path() -> str:
    return os.pathsep.join([os.environ.get("PATH", os.defpath), "/usr/local/sbin", "/usr/sbin", "/sbin"])


def missing_programs() -> list[str]:
    return [name for name in NEEDED if not shutil.which(name, path=search_path())]


class Programs:
    """Each inherits a lock, so the next agent waits for those that a killed one has left running."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock: int | None = None

    def claim(self) -> None:
        if self._lock is not None:
            return
        self._folder.mkdir(mode=0o711, exist_ok=True)
        lock = os.open(self._folder, os.O_RDONLY | os.O_DIRECTORY)
        deadline = time.monotonic() + USUAL_SECONDS
        while not _try_lock(lock):
            if time.monotonic() > deadline:
                os.close(lock)
                raise DriverError("a CNI plugin of the previous agent is still running", is_recoverable=True)
            time.sleep(_POLL_SECONDS)
        self._lock = lock

    def release(self) -> None:
        """With the folder, which must be empty."""
        self._folder.rmdir()
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None

    def attempt(
        self,
        *command: str,
        given: bytes = b"",
        environment: Mapping[str, str] | None = None,
        seconds: int = USUAL_SECONDS,
    ) -> subprocess.CompletedProcess[bytes]:
        assert self._lock is not None, "it has been claimed"
        done = subprocess.run(
            ["timeout", "-s", "KILL", str(seconds), *command],  # This limit outlives the agent too.
            input=given,
            capture_output=True,
            env={"PATH": search_path(), "LC_ALL": "C", **(environment or {})},
            cwd="/",
            pass_fds=[self._lock],
            start_new_session=True,
            check=False,
        )
        if done.returncode in _KILLED:
            raise DriverError(f"{command[0]} was killed, or took over {seconds} s", is_recoverable=True)
        return done

    def run(self, *command: str) -> str:
        done = self.attempt(*command)
        if done.returncode:
            cause = done.stderr.decode(errors="replace").strip()
            raise DriverError(f'"{" ".join(command)}" failed: {cause}', is_recoverable=True)
        return done.stdout.decode(errors="replace")


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
