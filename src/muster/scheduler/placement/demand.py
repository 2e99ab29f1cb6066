"""What one allocation of a group needs, and whether a node has that left."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

from muster.model.asked_ports import asked_ports
from muster.model.assignment import AssignedPort
from muster.model.job import Group
from muster.model.moment import Random
from muster.model.node import Capacity
from muster.scheduler.placement.ports import assign_ports
from muster.state.census import Census
from muster.state.node_sets import NodeSet
from muster.state.partition import Partition
from muster.state.room import Room

AT_LIMIT = "max allocation exceeded"


class Demand:
    def __init__(self, group: Group) -> None:
        self._size = Capacity(
            cpu=_peak(group, [task.resources.cpu for task in group.tasks]),
            memory_mb=_peak(group, [task.resources.memory_mb for task in group.tasks]),
            disk_mb=group.ephemeral_disk.size_mb,
        )
        self._cores = {task.name: task.resources.cores for task in group.tasks if task.resources.cores}
        self._core_count = sum(self._cores.values())
        self._ports = asked_ports(group)
        self.has_memory_max = any(task.resources.memory_max_mb for task in group.tasks)

    def size_on(self, room: Room) -> Capacity:
        if not self._core_count:
            return self._size
        return self._size + Capacity(cpu=self._core_count * room.profile.core_mhz)

    def cores_on(self, room: Room) -> dict[str, tuple[int, ...]]:
        if not self._core_count:
            return {}
        free = iter(room.free_cores())
        return {task: tuple(islice(free, count)) for task, count in self._cores.items()}

    def fit(self, room: Room, random: Random | None) -> tuple[AssignedPort, ...] | str:
        """Its ports there, or else what there is too little of."""
        size, usable = self.size_on(room), room.usable
        if room.is_at_limit:
            return AT_LIMIT
        if self._core_count and self._core_count > len(room.free_cores()):
            return "cores"
        if room.cpu + size.cpu > usable.cpu:
            return "cpu"
        if room.memory_mb + size.memory_mb > usable.memory_mb:
            return "memory"
        if room.disk_mb + size.disk_mb > usable.disk_mb:
            return "disk"
        return assign_ports(room, self._ports, random) if self._ports else ()

    def shortage(self, room: Room) -> str:
        """Or "" if it fits."""
        found = self.fit(room, None)
        return found if isinstance(found, str) else ""

    def gauged(self, census: Census) -> Iterator[tuple[str, NodeSet]]:
        """For each dimension, the nodes that may have enough. This knows no ports, and no core's MHz."""
        gauges, size = census.gauges(), self._size
        for dimension, column, needed in (
            (AT_LIMIT, gauges.places, 1),
            ("cores", gauges.cores, self._core_count),
            ("cpu", gauges.cpu, size.cpu),
            ("memory", gauges.memory_mb, size.memory_mb),
            ("disk", gauges.disk_mb, size.disk_mb),
        ):
            yield dimension, column.at_least(needed, census.present)

    def shortages(self, census: Census) -> Partition[str]:
        """Exact. It looks at every node the first time, and is shared by all groups that need the same."""
        return census.by_room((self._size, self._core_count, self._ports), self.shortage)

    def large_enough(self, census: Census) -> NodeSet:
        """The nodes that may have enough once they are empty."""
        capacities = census.by_profile(("usable",), lambda node: node.capacity + -node.reserved)
        return capacities.where(self._size, lambda usable: not usable.exceeded_by(self._size))


def _peak(group: Group, needs: list[int]) -> int:
    """The most that the group needs at any one stage of its lifecycle."""
    by_stage = Counter[str]()
    for task, need in zip(group.tasks, needs, strict=True):
        lasting = task.hook == "prestart" and task.is_sidecar
        by_stage["always" if lasting else "main" if task.hook == "poststart" else task.hook] += need
    return by_stage["always"] + max(by_stage["prestart"], by_stage["main"], by_stage["poststop"])
