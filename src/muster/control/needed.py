"""Which records the scheduler still relies on, however long ago they ended."""

from muster.model.allocation import Allocation
from muster.model.job import Job
from muster.model.node import Node
from muster.model.retention import RecordRetention
from muster.scheduler.absence import disconnect_policy
from muster.scheduler.rollout import Rollout
from muster.state.state import State


def may_still_run(state: State, allocation: Allocation, now: int) -> bool:
    """A lost one does, until its node has surely stopped it by itself."""
    if not allocation.lost:
        return not allocation.is_finished
    patience = disconnect_policy(state, allocation).stop_on_client_after
    return patience is not None and now < allocation.finish_time + patience


def is_node_spent(node: Node, now: int, retention: RecordRetention, *, force: bool) -> bool:
    return node.status == "down" and (force or now - node.status_time > retention.node_gc_threshold)


def links_a_wait(state: State, allocation: Allocation) -> bool:
    """Through it, the end of the one that it waited for releases its successor."""
    awaited = state.allocations.get(allocation.assignment.awaited_id)
    return awaited is not None and not awaited.is_finished and bool(allocation.next_id)


def holds_its_seat(state: State, job: Job, allocation: Allocation) -> bool:
    """Without it, the scheduler would take the seat for empty and run it again."""
    assignment, entry = allocation.assignment, state.jobs.get(job.key)
    if assignment.stop or allocation.next_id or entry is None or assignment.job_index < job.create_index:
        return False
    return assignment.job_index >= entry.renewed_index or Rollout(state, job).holds_back(assignment.group)
