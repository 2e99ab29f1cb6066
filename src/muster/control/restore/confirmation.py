"""Lifts the hold."""

from collections.abc import Iterator

from msgspec.structs import replace

from muster.control.disconnection import restart_waits
from muster.control.job_status import has_unfinished_allocations, job_status
from muster.control.refusal import ConflictError
from muster.model.allocation import Allocation
from muster.model.cluster import Restore
from muster.model.evaluation import new_evaluation
from muster.model.job import Job
from muster.model.moment import Moment
from muster.model.node import Node
from muster.state.changes import Changes, Record
from muster.state.draft import Draft
from muster.state.state import State

_DOUBLE = "another allocation already runs in its slot"


def held_restore(state: State) -> Restore:
    restore = state.cluster.restore
    if restore is None or not restore.is_held:
        raise ConflictError("no restore is waiting to be confirmed")
    return restore


def confirm_restore(state: State, moment: Moment) -> Changes:
    records: list[Record] = [replace(state.cluster, restore=replace(held_restore(state), is_held=False))]
    draft = Draft(state)  # Both may write one node.
    draft.state.apply(restart_waits(state, moment), moment.index)
    draft.state.apply(Changes(list(_restarted_drains(draft.state, moment))), moment.index)
    records += draft.changes().put
    for job in filter(None, concerned_jobs(state)):
        if not job.is_parent:
            records.append(new_evaluation(job, "snapshot-restore", moment))
            records += (each.stopped(_DOUBLE, moment) for each in _waiting_doubles(state, job))
    return Changes(records)


def concerned_jobs(state: State) -> Iterator[Job | None]:
    """By name: the current version, or any if there is none. None for a job that is simply over."""
    start_of_hold = held_restore(state).start_of_hold
    for key, version in sorted({each.key: each for each in state.job_versions}.items()):
        job = state.job(key)
        is_concerned = has_unfinished_allocations(state, key) or (
            job is not None
            and (
                job_status(state, job) != "dead"
                or any(each.modify_index >= start_of_hold for each in state.allocations.by("job", key))
            )
        )
        yield (job or version) if is_concerned else None


def _restarted_drains(state: State, moment: Moment) -> Iterator[Node]:
    """A deadline that has passed since the snapshot would stop all that is on the node at once."""
    for node in state.nodes.by("is_draining", True):
        if node.drain and node.drain.deadline > 0:
            drain = replace(node.drain, force_time=moment.time + node.drain.deadline)
            yield replace(node, drain=drain, modify_index=moment.index)


def _waiting_doubles(state: State, job: Job) -> list[Allocation]:
    """Their nodes would start them at the first word from the server, before the scheduler had looked."""

    def seat(allocation: Allocation) -> object:
        assignment = allocation.assignment
        place = allocation.node_id if job.is_system else ""
        return (assignment.group, assignment.slot, assignment.is_canary, place)

    own = state.allocations.by("job", job.key)
    live = [each for each in own if each.is_live and state.nodes[each.node_id].is_in_touch]
    holders = {seat(each): each for each in sorted(live, key=lambda each: each.status == "running")}
    return [each for each in live if each.status != "running" and holders[seat(each)] is not each]
