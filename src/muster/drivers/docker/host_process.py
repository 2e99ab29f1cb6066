"""A container's first process as this machine sees it, which needs no engine."""

import asyncio
import os
import signal
from contextlib import suppress

from muster.drivers.docker.reaper import is_inside
from muster.host.runtime import sleep
from muster.text.duration import SECOND


class HostProcess:
    """It is known by its cgroup, which has the container's id in its name, so a reused pid is harmless."""

    def __init__(self, pid: int, container_id: str) -> None:
        self._pid, self._container_id = pid, container_id

    @property
    def is_alive(self) -> bool:
        return is_inside(self._pid, self._container_id)

    async def wait(self) -> None:
        loop, over = asyncio.get_running_loop(), asyncio.Event()
        with suppress(OSError), os.fdopen(os.pidfd_open(self._pid), "rb", 0) as handle:
            if self.is_alive:
                loop.add_reader(handle.fileno(), over.set)
                try:
                    await over.wait()
                finally:
                    loop.remove_reader(handle.fileno())
            return
        while self.is_alive:  # The kernel is too old, or descriptors have run out.
            await sleep(SECOND)

    def send(self, name: str) -> bool:
        with suppress(OSError, KeyError, ValueError):
            if self.is_alive:
                os.kill(self._pid, int(name) if name.isdigit() else signal.Signals[name])
                return True
        return False
