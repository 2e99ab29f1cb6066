"""The agent's own hold on running tasks, which bridges the gap between two supervisors.

The kernel drops an exit status and a FIFO's content as soon as nobody has them open.
"""

import os
import resource
from contextlib import suppress

from muster.drivers.supervisor import linux, names
from muster.drivers.supervisor.linux import Identity

_DESCRIPTORS_PER_TASK = 3
_SHARE_OF_DESCRIPTORS = 0.25  # The agent needs the rest for its real work.


class Witness:
    def __init__(self, node: names.NodeNames) -> None:
        self._node = node
        self._held: dict[str, tuple[Identity, int | None, list[int]]] = {}

    def hold(self, process_id: str, leader: Identity) -> None:
        allowed = resource.getrlimit(resource.RLIMIT_NOFILE)[0] * _SHARE_OF_DESCRIPTORS
        if process_id in self._held or len(self._held) * _DESCRIPTORS_PER_TASK >= allowed:
            return
        descriptors: list[int] = []
        pidfd = None
        with suppress(OSError):
            if (pidfd := linux.open_pidfd(leader)) is not None:
                descriptors.append(pidfd)
            for stream in names.STREAMS:
                path = self._node.fifo_path(names.TASK + process_id, stream)
                descriptors.append(os.open(path, os.O_RDONLY | os.O_NONBLOCK))
        self._held[process_id] = (leader, pidfd, descriptors)

    def wait_statuses(self) -> dict[str, int]:
        """Of the held tasks that have ended."""
        return {
            process_id: wait_status
            for process_id, (leader, pidfd, _) in self._held.items()
            if (wait_status := linux.wait_status_of(leader, pidfd)) is not None
        }

    def release(self, process_id: str) -> None:
        if held := self._held.pop(process_id, None):
            for descriptor in held[2]:
                os.close(descriptor)

    def release_all(self) -> None:
        for process_id in list(self._held):
            self.release(process_id)
