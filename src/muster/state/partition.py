"""Answers about all nodes that are brought up to date at the cost of the nodes that have changed."""

from collections.abc import Callable, Hashable, Sequence
from itertools import takewhile
from typing import Generic, TypeVar

from muster.state.node_sets import NodeSet, union, without
from muster.state.room import Room

_REMEMBERED_SELECTIONS = 512

Label = TypeVar("Label", bound=Hashable)


class Journal:
    """Which nodes have changed. It has one entry for each node, however often that changes."""

    def __init__(self) -> None:
        self.stamp = 0
        self._stamps: dict[int, int] = {}  # By the node's number, the latest last.

    def note(self, number: int) -> None:
        self.stamp += 1
        self._stamps.pop(number, None)
        self._stamps[number] = self.stamp

    def since(self, stamp: int) -> list[int]:
        latest = takewhile(lambda entry: entry[1] > stamp, reversed(self._stamps.items()))
        return [number for number, _ in latest]


class Partition(Generic[Label]):
    """The nodes by a label, such as the value of one attribute."""

    def __init__(self, rooms: Sequence[Room], journal: Journal, label_of: Callable[[Room], Label]) -> None:
        self._rooms = rooms
        self._journal = journal
        self._label_of = label_of
        self._stamp = journal.stamp
        self._selections: dict[Hashable, tuple[int, NodeSet]] = {}
        self.labels = dict(enumerate(map(label_of, rooms)))
        self.sets: dict[Label, NodeSet] = {}
        for room, label in zip(rooms, self.labels.values(), strict=True):
            self.sets[label] = self.sets.get(label, 0) | room.bit

    def refresh(self) -> None:
        if self._stamp == self._journal.stamp:
            return
        for number in self._journal.since(self._stamp):
            room = self._rooms[number]
            label = self._label_of(room)
            if number in self.labels:
                old = self.labels[number]
                if old == label:
                    continue
                self.sets[old] ^= room.bit
                if not self.sets[old]:
                    del self.sets[old]
            self.labels[number] = label
            self.sets[label] = self.sets.get(label, 0) | room.bit
        self._stamp = self._journal.stamp

    def where(self, question: Hashable, accepts: Callable[[Label], bool]) -> NodeSet:
        """The nodes whose label it accepts. `question` stands for `accepts`: its answer is remembered."""
        stamp, nodes = self._selections.pop(question, (-1, 0))
        if stamp < 0 or self._stamp - stamp > len(self.sets):
            nodes = union(each for label, each in self.sets.items() if accepts(label))
        elif stamp != self._stamp:
            for number in self._journal.since(stamp):
                bit = self._rooms[number].bit
                nodes = nodes | bit if accepts(self.labels[number]) else without(nodes, bit)
        self._selections[question] = (self._stamp, nodes)
        if len(self._selections) > _REMEMBERED_SELECTIONS:
            del self._selections[next(iter(self._selections))]
        return nodes
