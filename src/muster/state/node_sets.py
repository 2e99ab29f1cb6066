"""Sets of nodes as the bits of one integer, so that a question about 5,000 nodes takes microseconds."""

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from operator import or_

NodeSet = int
"""Bit n stands for the node that has the number n in the census."""


def without(nodes: NodeSet, others: NodeSet) -> NodeSet:
    return nodes ^ (nodes & others)  # Faster than `& ~`, which makes a negative number.


def union(sets: Iterable[NodeSet]) -> NodeSet:
    return reduce(or_, sets, 0)


def first(nodes: NodeSet) -> int:
    """The lowest number in a set that is not empty."""
    return (nodes ^ (nodes - 1)).bit_length() - 1


def members(nodes: NodeSet) -> Iterator[int]:
    digits, number = f"{nodes:b}"[::-1], -1
    while (number := digits.find("1", number + 1)) >= 0:
        yield number


class Column:
    """A whole number for each node, 0 at first. Plane n is the set of nodes whose number has bit n."""

    __slots__ = ("_planes",)

    def __init__(self, planes: Iterable[NodeSet] = ()) -> None:
        self._planes = list(planes)

    @classmethod
    def of(cls, values: Sequence[int]) -> "Column":
        """With one value for each node, in the order of their numbers."""
        width = max(values, default=0).bit_length()
        spelt = {value: f"{value:0{width}b}" for value in set(values)}
        digits = "".join(map(spelt.__getitem__, reversed(values)))
        return cls(int(digits[place::width], 2) for place in reversed(range(width)))

    def copy(self) -> "Column":
        return Column(self._planes)

    def change(self, nodes: NodeSet, old: int, new: int) -> None:
        planes, flips = self._planes, old ^ new
        if flips >> len(planes):
            planes += [0] * (flips.bit_length() - len(planes))
        while flips:
            place = flips.bit_length() - 1
            planes[place] ^= nodes
            flips ^= 1 << place

    def count(self, node: NodeSet, step: int) -> None:
        """Adds 1 or -1."""
        planes = self._planes
        for place, plane in enumerate(planes):
            planes[place] = plane ^ node
            if bool(plane & node) == (step < 0):
                return
        planes.append(node)

    def is_empty(self) -> bool:
        return not any(self._planes)

    def above_zero(self) -> NodeSet:
        return union(self._planes)

    def total(self, nodes: NodeSet) -> int:
        return sum((plane & nodes).bit_count() << place for place, plane in enumerate(self._planes))

    def at_least(self, value: int, among: NodeSet) -> NodeSet:
        if value >> len(self._planes):
            return 0
        found = among
        for place, plane in enumerate(self._planes):
            found = found & plane if value >> place & 1 else found | plane
        return found & among

    def highest(self, among: NodeSet) -> NodeSet:
        for plane in reversed(self._planes):
            among = among & plane or among
        return among

    def lowest(self, among: NodeSet) -> tuple[int, NodeSet]:
        """The lowest value, and the nodes that have it."""
        value = 0
        for plane in reversed(self._planes):
            lower = among ^ (among & plane)
            value, among = value * 2 + (not lower), lower or among
        return value, among
