"""Chooses a node: filter, then rank a sample of those that have room."""

import re
from collections import Counter

from muster.model.evaluation import PlacementFailure
from muster.model.job import Group, Job
from muster.model.moment import Random
from muster.model.node import Capacity, NodeProfile
from muster.scheduler.room import Room
from muster.state.state import State

_SAMPLE_SIZE = 8  # Ranking every node of a large cluster costs much and gains little.


class Placer:
    """Serves one pass over one job, and remembers what that pass has taken and released."""

    def __init__(self, state: State, job: Job, random: Random) -> None:
        self._state = state
        self._job = job
        self._random = random
        self._datacenters = re.compile(
            "|".join(_wildcard_pattern(datacenter) for datacenter in job.datacenters), re.DOTALL
        )
        self._rooms: dict[str, Room] = {}
        self._eligible: dict[str, list[NodeProfile]] = {}

    def room(self, node_id: str) -> Room:
        if node_id not in self._rooms:
            profile = self._state.nodes[node_id].profile
            self._rooms[node_id] = Room(profile, self._state.allocations.by("node", node_id))
        return self._rooms[node_id]

    def is_in_datacenters(self, node: NodeProfile) -> bool:
        return self._datacenters.fullmatch(node.datacenter) is not None

    def choose(self, group: Group, size: Capacity, avoid_node_id: str) -> Room | None:
        if group.name not in self._eligible:
            self._eligible[group.name] = [node for node in self._available() if not _lack(node, group)]
        nodes = self._eligible[group.name]
        sample: list[Room] = []
        start = self._random.randrange(len(nodes)) if nodes else 0
        for offset in range(len(nodes)):
            room = self.room(nodes[(start + offset) % len(nodes)].id)
            if not room.shortage(group, size):
                sample.append(room)
                if len(sample) == _SAMPLE_SIZE:
                    break
        return max(sample, key=lambda room: self._rank(room, group, size, avoid_node_id), default=None)

    def explain(self, group: Group, size: Capacity) -> PlacementFailure:
        """Why `choose` found nothing."""
        available = self._available()
        named = {datacenter: 0 for datacenter in self._job.datacenters if "*" not in datacenter}
        return PlacementFailure(
            ready=sum(node.status == "ready" for node in self._state.nodes),
            available=named | Counter(node.datacenter for node in available),
            filtered=dict(Counter(lack for node in available if (lack := _lack(node, group)))),
            exhausted=dict(
                Counter(self.room(node.id).shortage(group, size) for node in self._eligible[group.name])
            ),
        )

    def _available(self) -> list[NodeProfile]:
        ready = (node.profile for node in self._state.nodes if node.status == "ready")
        return [profile for profile in ready if self.is_in_datacenters(profile)]

    def _rank(self, room: Room, group: Group, size: Capacity, avoid_node_id: str) -> tuple[bool, int, float]:
        """Not where it last failed; then away from its own copies; then by how full the node is."""
        capacity, used = room.profile.capacity, room.used + size
        fullness = used.cpu / max(capacity.cpu, 1) + used.memory_mb / max(capacity.memory_mb, 1)
        packing = fullness if self._state.scheduler_config.algorithm == "binpack" else -fullness
        return (room.profile.id != avoid_node_id, -room.copies[(*self._job.key, group.name)], packing)


def _lack(node: NodeProfile, group: Group) -> str:
    """Why the group can never run on the node, or "" if it can."""
    return "" if all(task.driver in node.drivers for task in group.tasks) else "missing drivers"


def _wildcard_pattern(text: str) -> str:
    """Atomic groups keep a pattern with many stars from taking exponential time."""
    first, *rest = (re.escape(part) for part in text.split("*"))
    if not rest:
        return first
    return first + "".join(f"(?>.*?{part})" for part in rest[:-1]) + f".*{rest[-1]}"
