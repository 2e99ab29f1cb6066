"""Which less important allocations must go, so that a more important one has room."""

from collections.abc import Iterator
from functools import cached_property

from muster.model.allocation import Allocation
from muster.model.job import Job, JobKey
from muster.scheduler.placement.demand import Demand
from muster.scheduler.placement.outlook import Outlook
from muster.scheduler.placement.ranking import Rank, Ranking
from muster.state.node_sets import NodeSet, union, without
from muster.state.room import Room

PRIORITY_GAP = 10
_COMPARED_NODES = 4  # To find a node's victims, each of its allocations is looked at.


class Preemption:
    def __init__(self, outlook: Outlook, job: Job, demand: Demand, ranking: Ranking) -> None:
        current = outlook.state.job(job.key)
        self._outlook = outlook
        # By its current priority, as victims are, or else two jobs could evict each other for ever.
        self._job = current if current and current.job_modify_index > job.job_modify_index else job
        self._demand = demand
        self._ranking = ranking
        self._priorities: dict[JobKey, int] = {}
        self._victims: dict[int, list[Allocation]] = {}  # By the node's number.
        self._hopeless: NodeSet = 0

    def forget(self, room: Room) -> None:
        """Something was taken or released there."""
        self._victims.pop(room.number, None)
        self._hopeless = without(self._hopeless, room.bit)

    def choose(self, nodes: NodeSet, avoided: NodeSet) -> tuple[Rank, list[Allocation]] | None:
        """None of `nodes` has room as it is."""
        found: list[tuple[Rank, list[Allocation]]] = []
        for rank in self._candidates(without(nodes, self._hopeless), avoided):
            if rank.number not in self._victims:
                self._victims[rank.number] = self._victims_on(self._outlook.room(rank.number))
            if victims := self._victims[rank.number]:
                found.append((rank, victims))
                if len(found) == _COMPARED_NODES:
                    break
            else:
                self._hopeless |= 1 << rank.number

        def cost(option: tuple[Rank, list[Allocation]]) -> tuple[float, ...]:
            rank, victims = option
            importance = max(map(self._priority, victims))
            return (importance, avoided >> rank.number & 1, -rank.preference, len(victims))

        return min(found, key=cost, default=None)

    def _candidates(self, nodes: NodeSet, avoided: NodeSet) -> Iterator[Rank]:
        """Those that run the least important work come first."""
        for tier in self._tiers if nodes & (nodes - 1) else (nodes,):
            while tier & nodes:
                rank = self._ranking.best(tier & nodes, avoided)
                nodes ^= 1 << rank.number
                yield rank

    @cached_property
    def _tiers(self) -> list[NodeSet]:
        """For each priority that may be evicted, the nodes that run some of it."""
        state, census = self._outlook.state, self._outlook.census
        large_enough, tiers = self._demand.large_enough(census), []
        for priority in range(1, self._job.priority - PRIORITY_GAP + 1):
            jobs = (job for job in state.job_versions.by("priority", priority) if state.job(job.key) is job)
            counts = filter(None, (census.copies.get((*job.key, "")) for job in jobs))
            if nodes := union(column.above_zero() for column in counts) & large_enough:
                tiers.append(nodes)
        return tiers

    def _priority(self, allocation: Allocation) -> int:
        """By its job's current version. One of this job, or of a purged one, is never a victim."""
        key = allocation.assignment.job_key
        if key not in self._priorities:
            job = None if key == self._job.key else self._outlook.state.job(key)
            self._priorities[key] = job.priority if job else self._job.priority
        return self._priorities[key]

    def _victims_on(self, room: Room) -> list[Allocation]:
        """Empty if evicting all that may be evicted would not do. None of them could be spared."""
        highest, trial = self._job.priority - PRIORITY_GAP, room.copy()
        lesser = [each for each in self._outlook.live_on(room.profile.id) if self._priority(each) <= highest]
        lesser.sort(key=lambda each: (self._priority(each), -_bulk(each, room), -each.create_index))
        evicted: list[Allocation] = []
        for each in lesser:
            trial.hold(each.assignment, -1)
            evicted.append(each)
            if not self._demand.shortage(trial):
                break
        else:
            return []
        last = evicted.pop()
        alike = (each for each in lesser[len(evicted) :] if self._priority(each) == self._priority(last))
        by_size = {each.assignment.size: each for each in reversed(list(alike))}
        trial.hold(last.assignment, 1)
        last = next(each for each in (*by_size.values(), last) if self._fits_after(trial, each, -1))
        return [last, *(each for each in reversed(evicted) if not self._fits_after(trial, each, 1))]

    def _fits_after(self, trial: Room, allocation: Allocation, step: int) -> bool:
        """The move is kept only if so."""
        trial.hold(allocation.assignment, step)
        if is_short := bool(self._demand.shortage(trial)):
            trial.hold(allocation.assignment, -step)
        return not is_short


def _bulk(allocation: Allocation, room: Room) -> float:
    size, usable = allocation.assignment.size, room.usable
    return size.cpu / max(usable.cpu, 1) + size.memory_mb / max(usable.memory_mb, 1)
