"""Allocations, joined with the records that Nomad's API shows in them."""

from collections import defaultdict
from typing import NamedTuple

from muster.model.allocation import Allocation
from muster.model.job import Group, Job, JobKey
from muster.model.node import NodeProfile
from muster.scheduler.reschedule import reschedule_delay
from muster.state.state import State


class Placed(NamedTuple):
    """An allocation with the records that it refers to, so that it can be encoded at any later time."""

    allocation: Allocation
    job: Job
    node: NodeProfile
    followup_id: str = ""  # The evaluation that waits to replace it or to give it up.
    victim_ids: tuple[str, ...] = ()  # The allocations that were preempted for it.

    @property
    def group(self) -> Group:
        group = self.job.group(self.allocation.assignment.group)
        assert group is not None, "an allocation is only ever given versions that have its group"
        return group


class AllocationLinks:
    """Remembers what it has looked up for a job or a node, so make one for each answer."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._waiting: dict[JobKey, str] = {}
        self._victims: dict[str, dict[str, list[str]]] = {}

    def placed_if_whole(self, allocation: Allocation) -> Placed | None:
        """Its job version or its node may have been collected since a long list was begun."""
        try:
            return self.placed(allocation)
        except KeyError:
            return None

    def placed(self, allocation: Allocation) -> Placed:
        state = self._state
        job, node = state.assigned_job(allocation), state.nodes[allocation.node_id].profile
        victims = tuple(self._victims_on(allocation.node_id).get(allocation.key, ()))
        followup_id = self._waiting_evaluation(job.key) if self._is_waiting(allocation) else ""
        return Placed(allocation, job, node, followup_id, victims)

    def _is_waiting(self, allocation: Allocation) -> bool:
        status = allocation.status
        if status != "failed" or allocation.next_id or allocation.assignment.stop:
            return status == "unknown"
        job = self._state.job(allocation.assignment.job_key)
        group = job.group(allocation.assignment.group) if job else None
        return group is not None and reschedule_delay(allocation, group.reschedule_policy) is not None

    def _waiting_evaluation(self, key: JobKey) -> str:
        """A job has one at most, for whichever of its allocations is due first."""
        if key not in self._waiting:
            own = self._state.evaluations.by("job", key)
            self._waiting[key] = next((each.id for each in own if each.wait_until and each.is_open), "")
        return self._waiting[key]

    def _victims_on(self, node_id: str) -> dict[str, list[str]]:
        if node_id not in self._victims:
            victims = self._victims[node_id] = defaultdict(list)
            for each in self._state.allocations.by("node", node_id):
                if each.preempted_by:
                    victims[each.preempted_by].append(each.key)
        return self._victims[node_id]
