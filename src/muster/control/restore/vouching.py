"""How far a node's word counts when ACLs are on. What it hands over, it could have made up."""

from msgspec.structs import replace

from muster.model.allocation import Allocation
from muster.model.job import Job
from muster.model.node_pool import ALL
from muster.state.state import State


def is_vouched_for(state: State, allocation: Allocation) -> bool:
    """Whether it may read its job's secrets: the scheduler has put it on its node, or could have."""
    if allocation.evaluation_id:
        return True
    claimed, node = state.assigned_job(allocation), state.nodes.get(allocation.node_id)
    registered = state.job((claimed.namespace, claimed.parent_id or claimed.id))
    return (
        node is not None
        and registered is not None
        and registered.is_parent == bool(claimed.parent_id)
        and registered.node_pool in (ALL, node.profile.pool)
        and registered.group(allocation.assignment.group) is not None
    )


def is_true_child(state: State, child: Job) -> bool:
    """It is a version of its parent, but for what a launch or a dispatch may set."""
    parent = state.jobs.get((child.namespace, child.parent_id))
    if parent is None or not child.id.startswith(f"{parent.id}/"):
        return False
    versions = filter(None, (state.job_versions.get((*parent.key, index)) for index in parent.history))
    return any(each.is_parent and _work_of(each) == _work_of(child) for each in versions)


def _work_of(job: Job) -> Job:
    names = replace(job, id="", name="", parent_id="", version=0, submit_time=0, create_index=0)
    launch = replace(names, job_modify_index=0, periodic=None, priority=0, meta={}, payload=b"")
    return replace(launch, dispatched=False, dispatch_idempotency_token="")
