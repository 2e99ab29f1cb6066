"""What the allocations on one node hold, and what is left."""

from collections.abc import Hashable
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from muster.model.assignment import Assignment
from muster.model.node import Capacity, NodeProfile
from muster.state.node_sets import NodeSet

_FULLNESS_STEPS = 4000

PortKey = int | tuple[str, int]
"""A port of the node's own address, or another address with its port."""

Key = TypeVar("Key", bound=Hashable)


class Room(Struct, kw_only=True):
    """An allocation that is being stopped takes no room.

    The node holds back a start until whatever stands in its way has ended (lifecycle/admission.py),
    so a job can be stopped and run again at once without waiting in the queue.
    """

    number: int
    bit: NodeSet
    profile: NodeProfile
    usable: Capacity = Capacity()  # Without what the node reserves for itself.
    allocations: int = 0
    cpu: int = 0
    memory_mb: int = 0
    disk_mb: int = 0
    # These count holders, since one commit may name a port's next holder before it stops the last.
    cores: dict[int, int] = {}
    ports: dict[PortKey, int] = {}
    closing_ports: dict[PortKey, int] = {}  # Of allocations that were stopped and have not ended.

    def copy(self) -> "Room":
        return replace(
            self, cores=self.cores.copy(), ports=self.ports.copy(), closing_ports=self.closing_ports.copy()
        )

    def hold(self, assignment: Assignment, step: int) -> None:
        """`step` is 1 for a live allocation that comes, and -1 for one that goes."""
        size = assignment.size
        self.allocations += step
        self.cpu += step * size.cpu
        self.memory_mb += step * size.memory_mb
        self.disk_mb += step * size.disk_mb
        for port in assignment.ports:
            _count(self.ports, (port.address, port.value) if port.address else port.value, step)
        for cores in assignment.cores.values():
            for core in cores:
                _count(self.cores, core, step)

    def close(self, assignment: Assignment, step: int) -> None:
        for port in assignment.ports:
            _count(self.closing_ports, (port.address, port.value) if port.address else port.value, step)

    @property
    def is_at_limit(self) -> bool:
        return 0 < self.profile.max_allocations <= self.allocations

    def free_cores(self) -> tuple[int, ...]:
        cores = self.profile.cores
        return tuple(core for core in cores if core not in self.cores) if self.cores else cores

    def packing(self, more_cpu: int = 0, more_memory_mb: int = 0) -> float:
        """From 0 for an empty node to 1 for a full one. It is higher when both are used alike."""
        usable = self.usable
        cpu, memory_mb = self.cpu + more_cpu, self.memory_mb + more_memory_mb
        free_cpu = 1 - cpu / usable.cpu if cpu < usable.cpu else 0
        free_memory = 1 - memory_mb / usable.memory_mb if memory_mb < usable.memory_mb else 0
        return (20 - 10.0**free_cpu - 10.0**free_memory) / 18

    def fullness(self) -> int:
        """`packing` in steps. The smallest allocation sets a node apart from an empty one."""
        return 1 + int(self.packing() * _FULLNESS_STEPS) if self.allocations else 0


def _count(holders: dict[Key, int], key: Key, step: int) -> None:
    if count := holders.get(key, 0) + step:
        holders[key] = count
    else:
        del holders[key]
