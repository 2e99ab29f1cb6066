"""How many allocations there are for each value of one attribute."""

from muster.state.node_sets import Column, NodeSet, first, union, without
from muster.state.partition import Partition


class Tally:
    """Nodes that lack the attribute are `unset`, and what runs there is not counted."""

    def __init__(self, values: Partition[str | None], copies: Column) -> None:
        self.values = values
        self.unset = values.sets.get(None, 0)
        self.total = 0
        self.used: dict[str | None, int] = {}
        # The nodes by how many allocations their value has.
        self.levels = {0: without((1 << len(values.labels)) - 1, self.unset)}
        uncounted = without(copies.above_zero(), self.unset)
        while uncounted:
            number = first(uncounted)
            alike = values.sets[values.labels[number]]
            self.add(number, copies.total(alike))
            uncounted = without(uncounted, alike)

    def add(self, number: int, step: int) -> None:
        value, levels = self.values.labels[number], self.levels
        if value is None:
            return
        alike, before = self.values.sets[value], self.used.get(value, 0)
        self.used[value] = before + step
        self.total += step
        levels[before] ^= alike
        if not levels[before]:
            del levels[before]
        levels[before + step] = levels.get(before + step, 0) | alike

    def at_least(self, count: int) -> NodeSet:
        return union(nodes for level, nodes in self.levels.items() if level >= count)
