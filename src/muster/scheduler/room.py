"""What is free on one node during one pass of the scheduler."""

from collections import Counter
from collections.abc import Iterable

from muster.model.allocation import Allocation
from muster.model.assignment import AssignedPort, Assignment
from muster.model.job import Group
from muster.model.moment import Random
from muster.model.node import Capacity, NodeProfile


class Room:
    """An allocation that is being stopped takes no room.

    The node holds back a start until whatever stands in its way has ended (lifecycle/admission.py),
    so a job can be stopped and run again at once without waiting in the queue.
    """

    def __init__(self, profile: NodeProfile, allocations: Iterable[Allocation]) -> None:
        self.profile = profile
        self.used = Capacity()
        self.copies = Counter[tuple[str, str, str]]()  # By namespace, job and group.
        self._taken_ports: set[int] = set()
        self._closing_ports: set[int] = set()
        for allocation in allocations:
            if allocation.is_live:
                self.take(allocation.assignment)
            elif not allocation.is_finished:
                self._closing_ports.update(port.value for port in allocation.assignment.ports)

    def take(self, assignment: Assignment) -> None:
        self.used += assignment.size
        self.copies[(*assignment.job_key, assignment.group)] += 1
        self._taken_ports.update(port.value for port in assignment.ports)

    def release(self, assignment: Assignment) -> None:
        self.used += -assignment.size
        self.copies[(*assignment.job_key, assignment.group)] -= 1
        ports = {port.value for port in assignment.ports}
        self._taken_ports -= ports
        self._closing_ports |= ports

    def shortage(self, group: Group, size: Capacity) -> str:
        """What there is too little of for one more copy of the group, or "" if it fits."""
        if dimension := self.profile.capacity.exceeded_by(self.used + size):
            return dimension
        needed = 0
        for network in group.networks:
            for port in network.reserved_ports:
                if port.value in self._taken_ports:
                    return f"network: reserved port collision {port.label}={port.value}"
            needed += len(network.dynamic_ports)
        if needed and not self._has_dynamic_ports(needed, _static_ports(group)):
            return "network: dynamic port selection failed"
        return ""

    def choose_ports(self, group: Group, random: Random) -> tuple[AssignedPort, ...]:
        """Call this only when there is no shortage."""
        ports = [
            AssignedPort(port.label, port.value) for net in group.networks for port in net.reserved_ports
        ]
        chosen = _static_ports(group)
        for network in group.networks:
            for port in network.dynamic_ports:
                value = self._free_port(chosen, random)
                chosen.add(value)
                ports.append(AssignedPort(port.label, value))
        return tuple(ports)

    @property
    def _dynamic_range(self) -> range:
        return range(self.profile.min_dynamic_port, self.profile.max_dynamic_port + 1)

    def _has_dynamic_ports(self, needed: int, static: set[int]) -> bool:
        available = self._dynamic_range
        if len(available) - len(self._taken_ports) - len(static) >= needed:
            return True
        return len(available) - sum(port in available for port in self._taken_ports | static) >= needed

    def _free_port(self, chosen: set[int], random: Random) -> int:
        """A port that is still closing is the last resort, since the start would have to wait for it."""
        available = self._dynamic_range
        start = random.randrange(len(available))
        closing = 0
        for offset in range(len(available)):
            port = available[(start + offset) % len(available)]
            if port not in self._taken_ports and port not in chosen:
                if port not in self._closing_ports:
                    return port
                closing = port
        return closing


def group_size(group: Group) -> Capacity:
    """The most that the group needs at any one stage of its lifecycle."""

    def peak(needs: list[int]) -> int:
        by_stage = Counter[str]()
        for task, need in zip(group.tasks, needs, strict=True):
            lasting = task.hook == "prestart" and task.is_sidecar
            by_stage["always" if lasting else "main" if task.hook == "poststart" else task.hook] += need
        return by_stage["always"] + max(by_stage["prestart"], by_stage["main"], by_stage["poststop"])

    return Capacity(
        cpu=peak([task.resources.cpu for task in group.tasks]),
        memory_mb=peak([task.resources.memory_mb for task in group.tasks]),
        disk_mb=group.ephemeral_disk.size_mb,
    )


def _static_ports(group: Group) -> set[int]:
    return {port.value for network in group.networks for port in network.reserved_ports}
