"""Finds places for one version of one group, during one pass."""

from muster.model.allocation import Allocation
from muster.model.assignment import AssignedPort
from muster.model.job import Group, Job
from muster.model.moment import Random
from muster.scheduler.placement.demand import Demand
from muster.scheduler.placement.outlook import Outlook
from muster.scheduler.placement.preemption import Preemption
from muster.scheduler.placement.ranking import Rank, Ranking
from muster.scheduler.spot import Spot
from muster.state.node_sets import NodeSet, without
from muster.state.room import Room

_MISSES_BEFORE_A_SURVEY = 8


class Search:
    def __init__(self, outlook: Outlook, job: Job, group: Group, random: Random) -> None:
        config = outlook.state.scheduler_config
        self._outlook = outlook
        self._random = random
        self._demand = demand = Demand(group)
        self._ranking = Ranking(outlook, job, group)
        self._oversubscribes = config.memory_oversubscription and demand.has_memory_max
        preempts = job.type in config.preempting_types
        self._preemption = Preemption(outlook, job, demand, self._ranking) if preempts else None
        # Every node that has room is in here. One that turns out to have none is dropped.
        self._hopeful = outlook.census.present
        for _, enough in demand.gauged(outlook.census):
            self._hopeful &= enough
        self._hopeful |= outlook.touched
        self._misses = 0

    def notice(self, room: Room, step: int) -> None:
        """Something was taken (1) or released (-1) there."""
        if step < 0:
            self._hopeful |= room.bit
        if self._preemption:
            self._preemption.forget(room)

    def find(self, nodes: NodeSet, avoided: NodeSet) -> Spot | None:
        while candidates := nodes & self._hopeful:
            rank = self._ranking.best(candidates, avoided)
            room = self._outlook.room(rank.number)
            ports = self._demand.fit(room, self._random)
            if not isinstance(ports, str):
                return self._spot(rank, room, ports, avoided, ())
            self._drop(room)
        if not (self._preemption and (chosen := self._preemption.choose(nodes, avoided))):
            return None
        rank, victims = chosen
        room = self._outlook.room(rank.number).copy()
        for victim in victims:
            room.hold(victim.assignment, -1)
            room.close(victim.assignment, 1)
        ports = self._demand.fit(room, self._random)
        assert not isinstance(ports, str), "victims are chosen so that it fits"
        return self._spot(rank, room, ports, avoided, tuple(victims))

    def _drop(self, room: Room) -> None:
        """Gauges know no ports. If those are what many nodes lack, it is quicker to ask them all at once."""
        outlook = self._outlook
        self._hopeful = without(self._hopeful, room.bit)
        if not outlook.touched & room.bit:
            self._misses += 1
            if self._misses == _MISSES_BEFORE_A_SURVEY:
                self._hopeful &= self._demand.shortages(outlook.census).sets.get("", 0) | outlook.touched

    def _spot(
        self,
        rank: Rank,
        room: Room,
        ports: tuple[AssignedPort, ...],
        avoided: NodeSet,
        victims: tuple[Allocation, ...],
    ) -> Spot:
        size, cores = self._demand.size_on(room), self._demand.cores_on(room)
        score = self._ranking.score(rank, room, size, avoided)
        return Spot(room.profile.id, size, ports, cores, self._oversubscribes, score, victims)
