"""Which of several nodes suits a group best: by its preferences, then its own copies, then by packing."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from muster.model.job import Group, Job
from muster.model.node import Capacity
from muster.model.placement import Affinity, Spread
from muster.scheduler.placement.filters import matching
from muster.scheduler.placement.outlook import Outlook
from muster.state.node_sets import NodeSet, first, without
from muster.state.room import Room

Scored = Iterable[tuple[float, NodeSet]]


class Rank(NamedTuple):
    number: int
    preference: float  # From -1 to 1, by affinities and spreads.
    copies: int  # Of the group, on the node.


class Ranking:
    def __init__(self, outlook: Outlook, job: Job, group: Group) -> None:
        self._outlook = outlook
        self._count = max(group.count, 1)
        self._scope = (*job.key, group.name)
        self._copies = outlook.copies(self._scope)
        self._packs = outlook.state.scheduler_config.algorithm == "binpack"
        self._spreads = job.spreads + group.spreads
        affinities = affinities_of(job, group)
        self._weights = sum(abs(each.weight) for each in affinities) + sum(s.weight for s in self._spreads)
        everyone = outlook.census.present
        self._by_affinity = {0.0: everyone}
        for affinity in affinities:
            liked = matching(outlook.census, affinity)
            parts = ((1, liked), (0, without(everyone, liked)))
            self._by_affinity = _added(self._by_affinity.items(), parts, affinity.weight)

    def best(self, nodes: NodeSet, avoided: NodeSet) -> Rank:
        """`nodes` is not empty."""
        if avoided:
            nodes = without(nodes, avoided) or nodes
        preference = 0.0
        if self._weights:
            preference, nodes = self._preferred(nodes)
        copies, nodes = self._copies.lowest(nodes)
        if nodes & (nodes - 1):
            fullness = self._outlook.fullness()
            nodes = fullness.highest(nodes) if self._packs else fullness.lowest(nodes)[1]
        return Rank(first(nodes), preference, copies)

    def score(self, rank: Rank, room: Room, size: Capacity, avoided: NodeSet) -> float:
        """The mean of the terms that apply, each from -1 to 1, as Nomad shows it."""
        packing = room.packing(size.cpu, size.memory_mb)
        terms = [packing if self._packs else 1 - packing]
        if rank.preference:
            terms.append(rank.preference)
        if rank.copies:
            terms.append(max(-(rank.copies + 1) / self._count, -1))
        if avoided & room.bit:
            terms.append(-1)
        return sum(terms) / len(terms)

    def _preferred(self, nodes: NodeSet) -> tuple[float, NodeSet]:
        scored = {points: both for points, each in self._by_affinity.items() if (both := each & nodes)}
        for spread in self._spreads:
            shares = self._by_share(spread) if spread.spread_target else self._by_lead(spread, nodes)
            scored = _added(scored.items(), list(shares), spread.weight)
        if self._spreads:
            best = max(scored)
        else:
            # Without a spread to say where copies go, a slight preference must not pile them all up.
            crowding = self._weights / self._count
            best = max(scored, key=lambda at: (at - crowding * self._copies.lowest(scored[at])[0], at))
        return best / self._weights, scored[best]

    def _by_lead(self, spread: Spread, nodes: NodeSet) -> Iterator[tuple[float, NodeSet]]:
        """1 for the values that have the fewest allocations, and less the further one is ahead."""
        tally = self._outlook.tally(self._scope, spread.attribute)
        levels = [(level, each) for level, each in tally.levels.items() if each & nodes]
        fewest = min((level for level, _ in levels), default=0)
        yield from ((2 / (level - fewest + 1) - 1, each) for level, each in levels)
        yield -1, tally.unset

    def _by_share(self, spread: Spread) -> Iterator[tuple[float, NodeSet]]:
        """The values that no target names have one share together."""
        tally = self._outlook.tally(self._scope, spread.attribute)
        percents = {target.value: target.percent for target in spread.spread_target}
        others_percent = percents.pop("*", 100 - sum(percents.values()))
        others, others_used = without(self._outlook.census.present, tally.unset), tally.total
        for value, percent in percents.items():
            nodes, used = tally.values.sets.get(value, 0), tally.used.get(value, 0)
            others, others_used = without(others, nodes), others_used - used
            yield self._claim(percent, used), nodes
        yield self._claim(others_percent, others_used), others
        yield -1, tally.unset

    def _claim(self, percent: int, used: int) -> float:
        """Above 0 while more than half an allocation is missing from the share, and -1 without a share."""
        share, half_full = percent * self._count / 100, used + 0.5
        return 1 - half_full / share if half_full < share else share / half_full - 1


def affinities_of(job: Job, group: Group) -> list[Affinity]:
    return [*job.affinities, *group.affinities, *(each for task in group.tasks for each in task.affinities)]


def _added(scored: Scored, parts: Scored, weight: int) -> dict[float, NodeSet]:
    """Each node is in one of `parts`, whose points it gets too."""
    sums: dict[float, NodeSet] = {}
    for points, nodes in scored:
        for more, part in parts:
            if both := nodes & part:
                total = points + more * weight
                sums[total] = sums.get(total, 0) | both
    return sums
