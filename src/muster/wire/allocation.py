"""An allocation as Nomad's API returns it."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from muster.catalog.declared import declared_services
from muster.model.allocation import Allocation
from muster.model.interpolation import interpolate
from muster.model.job import Group, Job
from muster.model.node import NodeProfile
from muster.model.report import CheckResult
from muster.state.state import State
from muster.text.duration import SECOND
from muster.wire.deployment import trial_to_wire
from muster.wire.evaluation import EMPTY_METRICS
from muster.wire.job import job_to_wire
from muster.wire.resources import allocated_resources, legacy_resources
from muster.wire.task_state import task_state_to_wire
from muster.wire.values import without_empty

_DESCRIPTIONS = {
    "pending": "No tasks have started",
    "running": "Tasks are running",
    "complete": "All tasks have completed",
    "failed": "Failed tasks",
}
_CHECK_STATUSES = {"pending": "pending", "passing": "success", "warning": "success", "critical": "failure"}
_TRANSITION = dict.fromkeys(
    ("ForceReschedule", "Migrate", "MigrateDisablePlacement", "NoShutdownDelay", "Reschedule")
)
# Only the node that was chosen is on record. At 0, Nomad's CLI would say that no node was eligible.
_METRICS = EMPTY_METRICS | {"NodesEvaluated": 1}


class Placed(NamedTuple):
    """An allocation with the records that it refers to, so that it can be encoded at any later time."""

    allocation: Allocation
    job: Job
    node: NodeProfile

    @property
    def group(self) -> Group:
        group = self.job.group(self.allocation.assignment.group)
        assert group is not None, "an allocation is only ever given versions that have its group"
        return group


def placed(state: State, allocation: Allocation) -> Placed:
    return Placed(allocation, state.assigned_job(allocation), state.nodes[allocation.node_id].profile)


def allocation_stub(
    row: Placed, *, with_resources: bool = False, with_task_states: bool = True
) -> dict[str, Any]:
    allocation, assignment, report = row.allocation, row.allocation.assignment, row.allocation.report
    tasks = report.tasks if report and with_task_states else {}
    stub = {
        "ID": assignment.id,
        "Name": assignment.name,
        "Namespace": assignment.namespace,
        "EvalID": allocation.evaluation_id,
        "NodeID": allocation.node_id,
        "NodeName": row.node.name,
        "JobID": assignment.job_id,
        "JobType": row.job.type,
        "JobVersion": row.job.version,
        "TaskGroup": assignment.group,
        "DesiredStatus": "evict" if allocation.preempted_by else "stop" if assignment.stop else "run",
        "DesiredDescription": assignment.stop_reason,
        "DesiredTransition": _TRANSITION
        | {
            "NoShutdownDelay": assignment.skip_shutdown_delay or None,
            "Migrate": allocation.must_move or None,
        },
        "ClientStatus": allocation.status,
        "ClientDescription": _DESCRIPTIONS.get(allocation.status, "") if report else "",
        "TaskStates": {name: task_state_to_wire(task) for name, task in tasks.items()} or None,
        "DeploymentStatus": trial_to_wire(allocation.trial),
        "FollowupEvalID": "",
        "NextAllocation": allocation.next_id,
        "RescheduleTracker": _reschedule_tracker(allocation),
        "PreemptedAllocations": None,
        "PreemptedByAllocation": allocation.preempted_by,
        "CreateIndex": allocation.create_index,
        "ModifyIndex": allocation.modify_index,
        "CreateTime": allocation.create_time,
        "ModifyTime": allocation.modify_time,
    }
    if with_resources:
        stub["AllocatedResources"] = allocated_resources(assignment, row.group, row.node.address)
    return stub


def allocations_to_wire(rows: Iterable[Placed]) -> list[dict[str, Any]]:
    """Each with its whole job."""
    jobs: dict[object, dict[str, Any]] = {}
    documents = []
    for row in rows:
        if row.job.version_key not in jobs:
            jobs[row.job.version_key] = assigned_job_to_wire(row.job)
        documents.append(allocation_without_job(row) | {"Job": jobs[row.job.version_key]})
    return documents


def assigned_job_to_wire(job: Job) -> dict[str, Any]:
    """The job as it stood when an allocation was given it."""
    return job_to_wire(job, status="running", modify_index=job.job_modify_index)


def allocation_without_job(row: Placed) -> dict[str, Any]:
    """Nomad leaves out the empty fields of this form."""
    document = allocation_stub(row) | fields_beyond_stub(row)
    del document["JobType"], document["JobVersion"]
    if not any(document["DesiredTransition"].values()):
        del document["DesiredTransition"]
    return without_empty(document)


def fields_beyond_stub(row: Placed) -> dict[str, Any]:
    assignment, group, address = row.allocation.assignment, row.group, row.node.address
    return {
        "AllocatedResources": allocated_resources(assignment, group, address),
        "DeploymentID": trial.deployment_id if (trial := row.allocation.trial) else "",
        "Metrics": _METRICS,
        "PreviousAllocation": assignment.previous_id,
        "AllocModifyIndex": row.allocation.assignment_index,
        **legacy_resources(assignment, group, address),
    }


def checks_to_wire(allocation: Allocation, group: Group) -> dict[str, Any]:
    """`group` is from the version that the node runs."""
    report = allocation.report
    if report is None or allocation.is_finished:
        return {}
    checks = {}
    for declared in declared_services(group):
        variables = report.variables.get(declared.owner, {})
        for check_id, check in declared.checks.items():
            result = report.checks.get(check_id, CheckResult())
            checks[check_id] = {
                "ID": check_id,
                "Check": interpolate(check.name, variables),
                "Service": interpolate(declared.service.name, variables),
                "Group": allocation.assignment.name,
                "Mode": "readiness" if check.on_update == "ignore" else "healthiness",
                "Status": _CHECK_STATUSES[result.status],
                "Output": result.output,
                "Timestamp": result.time // SECOND,
                **without_empty({"Task": declared.owner, "StatusCode": result.status_code}),
            }
    return checks


def _reschedule_tracker(allocation: Allocation) -> dict[str, Any] | None:
    events = [
        {
            "RescheduleTime": each.time,
            "PrevAllocID": each.previous_id,
            "PrevNodeID": each.previous_node_id,
            "Delay": each.delay,
        }
        for each in allocation.reschedules
    ]
    return {"Events": events, "LastReschedule": "ok"} if events else None
