"""Chooses a node: filter, then rank a sample of those that have room."""

import re
from collections import Counter
from collections.abc import Sequence

from muster.model.allocation import Allocation
from muster.model.job import Group, Job
from muster.model.moment import Random
from muster.model.node import NodeProfile
from muster.model.placement import PlacementFailure
from muster.scheduler.room import Room, group_size
from muster.scheduler.spot import Spot
from muster.state.state import State

_SAMPLE_SIZE = 8  # Ranking every node of a large cluster costs much and gains little.


class Placer:
    """Serves one evaluation of one job, whose versions may differ from call to call.

    It works in passes. Within one, the state stands still, and it remembers what was taken and released.
    """

    def __init__(self, state: State, random: Random) -> None:
        self._state = state
        self._random = random
        self._rooms: dict[str, Room] = {}

    def begin_pass(self) -> None:
        """What earlier passes took and released is in the state now. Anything else may have changed too."""
        self._rooms = {}

    def take(self, allocation: Allocation) -> None:
        """A new allocation, or a live one that was released in this pass and stays after all."""
        self._room(allocation.node_id).take(allocation.assignment)

    def release(self, allocation: Allocation) -> None:
        """`allocation` is live, as it stands in the state."""
        self._room(allocation.node_id).release(allocation.assignment)

    def suits(self, job: Job, group: Group, node: NodeProfile) -> bool:
        """Whether it may run there, whatever else runs anywhere, and even if the node takes no new work."""
        return _is_in_datacenters(job, node) and not _lack(node, group)

    def may_stay(self, job: Job, group: Group, allocation: Allocation) -> bool:
        """Whether a live allocation of an earlier version may take on this one where it is."""
        return self.suits(job, group, self._state.nodes[allocation.node_id].profile)

    def choose(self, job: Job, group: Group, *, avoid: str = "", only: str = "") -> Spot | None:
        """Takes nothing. `avoid` is the node where it last failed. With `only`, no other node is tried."""
        size, sample = group_size(group), list[Room]()
        nodes = [node for node in self._available(job, [only] if only else None) if not _lack(node, group)]
        start = self._random.randrange(len(nodes)) if nodes else 0
        for node in (*nodes[start:], *nodes[:start]):
            if len(sample) < _SAMPLE_SIZE and not self._room(node.id).shortage(group, size):
                sample.append(self._room(node.id))

        def rank(room: Room) -> tuple[bool, int, float]:
            capacity, used = room.profile.capacity, room.used + size
            fullness = used.cpu / max(capacity.cpu, 1) + used.memory_mb / max(capacity.memory_mb, 1)
            packing = fullness if self._state.scheduler_config.algorithm == "binpack" else -fullness
            return (room.profile.id != avoid, -room.copies[(*job.key, group.name)], packing)

        room = max(sample, key=rank, default=None)
        if room is None:
            return None
        return Spot(room.profile.id, size, room.choose_ports(group, self._random), {}, False, 0)

    def explain(self, job: Job, group: Group, among: Sequence[str] | None = None) -> PlacementFailure:
        """Why `choose` found nothing. `among` has the nodes that were each tried as `only`."""
        available, size = self._available(job, among), group_size(group)
        named = {datacenter: 0 for datacenter in job.datacenters if "*" not in datacenter}
        eligible = [node for node in available if not _lack(node, group)]
        return PlacementFailure(
            ready=sum(node.takes_work for node in self._state.nodes),
            available=named | Counter(node.datacenter for node in available),
            filtered=dict(Counter(lack for node in available if (lack := _lack(node, group)))),
            exhausted=dict(Counter(self._room(node.id).shortage(group, size) for node in eligible)),
        )

    def _room(self, node_id: str) -> Room:
        if node_id not in self._rooms:
            profile = self._state.nodes[node_id].profile
            self._rooms[node_id] = Room(profile, self._state.allocations.by("node", node_id))
        return self._rooms[node_id]

    def _available(self, job: Job, among: Sequence[str] | None) -> list[NodeProfile]:
        nodes = self._state.nodes if among is None else filter(None, map(self._state.nodes.get, among))
        return [node.profile for node in nodes if node.takes_work and _is_in_datacenters(job, node.profile)]


def _is_in_datacenters(job: Job, node: NodeProfile) -> bool:
    return any(re.fullmatch(_wildcard_pattern(each), node.datacenter, re.DOTALL) for each in job.datacenters)


def _lack(node: NodeProfile, group: Group) -> str:
    """Why the group can never run on the node, or "" if it can."""
    return "" if all(task.driver in node.drivers for task in group.tasks) else "missing drivers"


def _wildcard_pattern(text: str) -> str:
    """Atomic groups keep a pattern with many stars from taking exponential time."""
    first, *rest = (re.escape(part) for part in text.split("*"))
    if not rest:
        return first
    return first + "".join(f"(?>.*?{part})" for part in rest[:-1]) + f".*{rest[-1]}"
