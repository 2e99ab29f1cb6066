"""The scheduler's index: what each node is and what is free there. It always equals a fresh count."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple

from muster.model.allocation import Allocation
from muster.model.assignment import Assignment
from muster.model.node import Capacity, Node, NodeProfile
from muster.state.node_sets import Column, NodeSet, without
from muster.state.partition import Journal, Label, Partition
from muster.state.room import Room

_REMEMBERED_PARTITIONS = 128
_CHANGES_WORTH_A_REBUILD = 0.2  # As a share of all nodes.
_NO_NODE = NodeProfile(id="", name="", datacenter="", region="", address="", capacity=Capacity())

Scope = tuple[str, str, str]
"""Namespace, job and group. The group "" stands for all groups of the job."""


class Gauges(NamedTuple):
    """All but `fullness` say what is free."""

    places: Column  # 0 on a node that is at its `max_allocations`, and else 1.
    cores: Column
    cpu: Column
    memory_mb: Column
    disk_mb: Column
    fullness: Column


_Reading = tuple[int, ...]
_UNREAD = (0,) * len(Gauges._fields)


class Census:
    """Only State.apply changes it. Records come in any order, so a room may be there without its node.

    Each write costs a few additions. Gauges and partitions catch up only when they are asked for.
    """

    def __init__(self, nodes: Iterable[Node] = (), allocations: Iterable[Allocation] = ()) -> None:
        self.rooms: list[Room] = []  # By number.
        self.numbers: dict[str, int] = {}  # By the node's id.
        self.present: NodeSet = 0  # The other numbers stand for no node.
        self.ready: NodeSet = 0  # They take work.
        self.copies: dict[Scope, Column] = {}  # How many live allocations each node has.
        self.profile_changes = Journal()
        self.changes = Journal()  # Of any kind.
        self._spare_numbers: list[int] = []
        self._partitions: dict[Hashable, Partition[Any]] = {}
        self._gauges = Gauges(*(Column() for _ in Gauges._fields))
        self._readings: dict[int, _Reading] = {}
        self._gauges_stamp = 0
        for node in nodes:
            self.note_node(node.key, node)
        for allocation in allocations:
            self.note_allocation(None, allocation)

    def note_node(self, node_id: str, node: Node | None) -> None:
        room, profile = self._room(node_id), node.profile if node else _NO_NODE
        self.present = self.present | room.bit if node else without(self.present, room.bit)
        self.ready = self.ready | room.bit if node and node.takes_work else without(self.ready, room.bit)
        if profile != room.profile:
            room.usable = profile.capacity + -profile.reserved
            self.profile_changes.note(room.number)
        room.profile = profile
        self._changed(node_id, room)

    def note_allocation(self, old: Allocation | None, new: Allocation | None) -> None:
        old = None if old is None or old.is_finished else old
        new = None if new is None or new.is_finished else new
        if old and new and old.assignment is new.assignment:
            return
        for allocation, step in ((new, 1), (old, -1)):
            if allocation:
                room, assignment = self._room(allocation.node_id), allocation.assignment
                if assignment.stop:
                    room.close(assignment, step)
                else:
                    room.hold(assignment, step)
                    self._count_copy(room, assignment, step)
                self._changed(allocation.node_id, room)

    def gauges(self) -> Gauges:
        if self._gauges_stamp == self.changes.stamp:
            return self._gauges
        changed, self._gauges_stamp = self.changes.since(self._gauges_stamp), self.changes.stamp
        readings = {number: _read(self.rooms[number]) for number in changed}
        if len(changed) > _CHANGES_WORTH_A_REBUILD * len(self.rooms):
            self._readings |= readings
            in_order = map(self._readings.__getitem__, range(len(self.rooms)))
            self._gauges = Gauges(*map(Column.of, zip(*in_order, strict=True)))
            return self._gauges
        alike = defaultdict[tuple[_Reading, _Reading], NodeSet](int)  # Most nodes change as others do.
        for number, reading in readings.items():
            alike[self._readings.get(number, _UNREAD), reading] |= self.rooms[number].bit
        for (last, reading), nodes in alike.items():
            for column, old, new in zip(self._gauges, last, reading, strict=True):
                if old != new:
                    column.change(nodes, old, new)
        self._readings |= readings
        return self._gauges

    def by_profile(self, question: Hashable, label_of: Callable[[NodeProfile], Label]) -> Partition[Label]:
        """`question` stands for `label_of`. Numbers that stand for no node get a label too."""
        return self._partition(question, self.profile_changes, lambda room: label_of(room.profile))

    def by_room(self, question: Hashable, label_of: Callable[[Room], Label]) -> Partition[Label]:
        return self._partition(question, self.changes, label_of)

    def _partition(
        self, question: Hashable, journal: Journal, label_of: Callable[[Room], Label]
    ) -> Partition[Label]:
        partition = self._partitions.pop(question, None) or Partition(self.rooms, journal, label_of)
        partition.refresh()
        self._partitions[question] = partition
        if len(self._partitions) > _REMEMBERED_PARTITIONS:
            del self._partitions[next(iter(self._partitions))]
        return partition

    def _room(self, node_id: str) -> Room:
        if node_id not in self.numbers:
            if not self._spare_numbers:
                number = len(self.rooms)
                self.rooms.append(Room(number=number, bit=1 << number, profile=_NO_NODE))
                self.profile_changes.note(number)
                self._spare_numbers.append(number)
            self.numbers[node_id] = self._spare_numbers.pop()
        return self.rooms[self.numbers[node_id]]

    def _changed(self, node_id: str, room: Room) -> None:
        self.changes.note(room.number)
        if room.profile is _NO_NODE and not room.allocations and not room.closing_ports:
            self._spare_numbers.append(self.numbers.pop(node_id))

    def _count_copy(self, room: Room, assignment: Assignment, step: int) -> None:
        for scope in scopes_of(assignment):
            column = self.copies.get(scope) or self.copies.setdefault(scope, Column())
            column.count(room.bit, step)
            if step < 0 and column.is_empty():
                del self.copies[scope]


def scopes_of(assignment: Assignment) -> tuple[Scope, Scope]:
    namespace, job_id = assignment.namespace, assignment.job_id
    return (namespace, job_id, assignment.group), (namespace, job_id, "")


def _read(room: Room) -> _Reading:
    """In the order of Gauges. A node that has shrunk may hold more than it has."""
    usable = room.usable
    cpu, memory, disk = (
        usable.cpu - room.cpu,
        usable.memory_mb - room.memory_mb,
        usable.disk_mb - room.disk_mb,
    )
    return (
        0 if room.is_at_limit else 1,
        len(room.free_cores()),
        cpu if cpu > 0 else 0,
        memory if memory > 0 else 0,
        disk if disk > 0 else 0,
        room.fullness(),
    )
