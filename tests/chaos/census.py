"""The tasks that the operating system reports, cheaply enough to ask many times a second."""

import os
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

# A new process may still be on its way from fork to exec, with its parent's environment.
_UNDECIDED_SECONDS = 5


@dataclass(frozen=True)
class Task:
    pid: int
    job: str
    allocation: str
    host: str
    address: str
    port: int
    version: str | None

    def __str__(self):
        return f"pid {self.pid} of {self.job} ({self.allocation[:8]} on {self.host})"


class Census:
    """Of the processes whose environment has `variable` set to `mark`. For one thread."""

    def __init__(self, variable, mark):
        self._variable, self._mark = variable, mark
        self._first_seen = {}
        self._strangers = set()
        self._tasks = {}

    def take(self):
        now, pids = time.monotonic(), set(psutil.pids())
        self._first_seen = {pid: self._first_seen.get(pid, now) for pid in pids}
        self._strangers &= pids
        for pid in pids - self._strangers - self._tasks.keys():
            if task := self._identify(pid):
                self._tasks[pid] = task
            elif now - self._first_seen[pid] > _UNDECIDED_SECONDS:
                self._strangers.add(pid)
        self._tasks = {pid: task for pid, task in self._tasks.items() if is_alive(pid)}
        return set(self._tasks.values())

    def _identify(self, pid):
        with suppress(psutil.Error, OSError, KeyError):
            # What a task forks for a connection does not lead its process group.
            if (
                os.getpgid(pid) == pid
                and (found := psutil.Process(pid).environ())[self._variable] == self._mark
            ):
                return Task(
                    pid=pid,
                    job=found["NOMAD_JOB_ID"],
                    allocation=found["NOMAD_ALLOC_ID"],
                    host=found["TEST_HOST"].rpartition("/")[2],
                    address=found["NOMAD_IP_http"],
                    port=int(found["NOMAD_PORT_http"]),
                    version=found.get("VERSION"),
                )
        return None


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2][1:2] != b"Z"
    except (FileNotFoundError, ProcessLookupError):
        return False
