"""An allocation as one row of the web page's lists."""

from collections.abc import Iterable
from typing import Any

from muster.model.allocation import Allocation
from muster.model.instance import Instance
from muster.state.state import State

# Those that need attention come first.
ALLOCATION_STATUSES = ("unknown", "pending", "stopping", "running", "failed", "lost", "complete")

_RANKS = {status: rank for rank, status in enumerate(ALLOCATION_STATUSES)}


def shown_status(allocation: Allocation) -> str:
    return "stopping" if allocation.assignment.stop and not allocation.is_finished else allocation.status


def allocation_order(allocation: Allocation, status: str) -> tuple[object, ...]:
    """Those that run stay in their places, and of those that have ended the latest is first."""
    assignment = allocation.assignment
    if allocation.is_finished:
        return (len(_RANKS), -allocation.finish_time, assignment.id)
    place = (assignment.job_id, assignment.group, assignment.slot, assignment.id)
    return (_RANKS[status], not allocation.is_canary, place)


def allocation_text(state: State, allocation: Allocation) -> str:
    """What a search looks through."""
    node = state.nodes.get(allocation.node_id)
    return f"{allocation.key} {allocation.assignment.name} {node.profile.name if node else ''}"


def allocation_row(state: State, allocation: Allocation, instances: Iterable[Instance]) -> dict[str, Any]:
    """`instances` are its own. One that runs and does not serve must not look well."""
    troubled = next((each for each in instances if each.state in ("failing", "suspect")), None)
    assignment, trial, job = allocation.assignment, allocation.trial, state.assigned_job(allocation)
    tasks = allocation.report.tasks.values() if allocation.report else ()
    latest = max((task.events[-1] for task in tasks if task.events), key=lambda each: each.time, default=None)
    return {
        "ID": assignment.id,
        "Name": assignment.name,
        "Namespace": assignment.namespace,
        "JobID": assignment.job_id,
        "JobVersion": job.version,
        "NodeID": allocation.node_id,
        "NodeName": state.nodes[allocation.node_id].profile.name,
        "Status": shown_status(allocation),
        "Trouble": troubled.state if troubled else "",
        "Note": troubled.reason if troubled else assignment.stop_reason or (latest.message if latest else ""),
        "Canary": allocation.is_canary,
        "Healthy": trial.is_healthy if trial else None,
        "Restarts": sum(task.restarts for task in tasks),
        "CreateTime": allocation.create_time,
    }
