"""Kills a command that was run in a container, with all that it has started. The engine has no way to.

As a program it takes a container's id and a mark, and does this once its input ends. So it imports nothing
of the project's.
"""

import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

MARK_VARIABLE = "MUSTER_EXEC_ID"

_MAX_ROUNDS = 100


def is_inside(pid: int, container_id: str) -> bool:
    """Whether it lives, and in that container."""
    try:
        in_cgroup = container_id.encode() in Path(f"/proc/{pid}/cgroup").read_bytes()
        # Of a process whose first thread has ended, the others may go on.
        return in_cgroup and ((status := _status(pid))[0] != b"Z" or int(status[17]) > 1)
    except (FileNotFoundError, ProcessLookupError):
        return False


def kill_commands(container_ids: list[str], mark: str, first_pid: int = 0) -> None:
    """Those whose mark begins so, and whatever descends from them or shares their sessions. Blocks."""
    doomed, sessions = {first_pid} - {0}, {first_pid} - {0}
    for _ in range(_MAX_ROUNDS):
        family = {}
        for pid in (int(path.name) for path in Path("/proc").iterdir() if path.name.isdigit()):
            with suppress(OSError):
                cgroups = Path(f"/proc/{pid}/cgroup").read_text()
                if any(each in cgroups for each in container_ids):
                    family[pid] = int((status := _status(pid))[1]), int(status[3])
                    if f"{MARK_VARIABLE}={mark}".encode() in Path(f"/proc/{pid}/environ").read_bytes():
                        doomed.add(pid)
        found: set[int] = set()
        while more := {
            pid
            for pid, (parent, session) in family.items()
            if pid not in found and (pid in doomed or parent in found or session in sessions)
        }:
            found |= more
            sessions.update(family[pid][1] for pid in more)
        living = False
        for pid in found:
            with suppress(OSError):
                living |= _status(pid)[0] != b"Z"
                os.kill(pid, signal.SIGKILL)
        if not living:
            return


def _status(pid: int) -> list[bytes]:
    return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()


if __name__ == "__main__":
    sys.stdin.read()
    kill_commands([sys.argv[1]], sys.argv[2])
