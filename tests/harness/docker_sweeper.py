"""Once its input ends, removes all of the test engine whose folder its argument names.

The test holds the other end, so this happens even if the test is killed.
"""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from tests.harness.sweeper import kill_marked

_CGROUPS = Path("/sys/fs/cgroup")


def cgroups_of(folder):
    """The engine's parent cgroup is named after its folder. Children come first."""
    tops = [*_CGROUPS.glob(folder.name), *_CGROUPS.glob(f"*/{folder.name}")]
    return [Path(path) for top in tops for path, _, _ in os.walk(top, topdown=False)]


def pids_in(cgroups):
    found = set()
    for cgroup in cgroups:
        with suppress(OSError):
            found.update(map(int, (cgroup / "cgroup.procs").read_text().split()))
    return found


def sweep(folder):
    kill_marked("TEST_ENGINE", str(folder))
    deadline = time.monotonic() + 60
    while (cgroups := cgroups_of(folder)) and time.monotonic() < deadline:
        for pid in pids_in(cgroups):
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        for cgroup in cgroups:
            with suppress(OSError):
                cgroup.rmdir()
        time.sleep(0.01)
    for address in folder.glob("run/containerd/daemon/*/*/*/address"):  # Of a shim that was killed.
        Path(address.read_text().removeprefix("unix://")).unlink(missing_ok=True)
    points = [line.split()[4] for line in Path("/proc/self/mountinfo").read_text().splitlines()]
    for point in reversed(points):
        if point.startswith(f"{folder}/"):
            subprocess.run(["umount", "--lazy", point], check=False)
    shutil.rmtree(folder)


if __name__ == "__main__":
    sys.stdin.read()
    sweep(Path(sys.argv[1]))
