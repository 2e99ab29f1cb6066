"""An allocation as Nomad's API returns it."""

from typing import Any

import msgspec

from muster.catalog.declared import declared_services
from muster.model.allocation import Allocation
from muster.model.interpolation import interpolate
from muster.model.job import Group, Job
from muster.model.network import SANDBOX_INTERFACE
from muster.model.report import CheckResult
from muster.text.duration import SECOND
from muster.wire.deployment import trial_to_wire
from muster.wire.evaluation import EMPTY_METRICS
from muster.wire.job import job_to_wire
from muster.wire.placed import Placed
from muster.wire.resources import allocated_resources, dns_to_wire, legacy_resources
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
        "DeploymentStatus": trial_to_wire(allocation),
        "FollowupEvalID": row.followup_id,
        "NextAllocation": allocation.next_id,
        "RescheduleTracker": _reschedule_tracker(allocation),
        "PreemptedAllocations": row.victim_ids or None,
        "PreemptedByAllocation": allocation.preempted_by,
        "CreateIndex": allocation.create_index,
        "ModifyIndex": allocation.modify_index,
        "CreateTime": allocation.create_time,
        "ModifyTime": allocation.modify_time,
    }
    if with_resources:
        stub["AllocatedResources"] = allocated_resources(assignment, row.group, row.node)
    return stub


def allocation_to_wire(row: Placed, job: msgspec.Raw) -> dict[str, Any]:
    """`job` is `assigned_job_to_wire`, encoded once for all allocations that share it."""
    return allocation_without_job(row) | {"Job": job}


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
    assignment, group = row.allocation.assignment, row.group
    return {
        "AllocatedResources": allocated_resources(assignment, group, row.node),
        "NetworkStatus": _network_status(row),
        "DeploymentID": trial.deployment_id if (trial := row.allocation.trial) else "",
        "Metrics": _metrics(row),
        "PreviousAllocation": assignment.previous_id,
        "AllocModifyIndex": row.allocation.assignment_index,
        **legacy_resources(assignment, group, row.node),
    }


def checks_to_wire(allocation: Allocation, group: Group) -> dict[str, Any]:
    """`group` is from the version that the node runs."""
    report = allocation.report
    if report is None or allocation.is_finished:
        return {}
    checks = {}
    for declared in declared_services(group):
        variables = declared.variables_in(report)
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


def _network_status(row: Placed) -> dict[str, Any] | None:
    if (report := row.allocation.report) is None:
        return None
    return {
        "InterfaceName": SANDBOX_INTERFACE if report.address else "",
        "Address": report.address,
        "AddressIPv6": "",
        "DNS": dns_to_wire(row.group.network.dns) if report.address else None,
    }


def _metrics(row: Placed) -> dict[str, Any]:
    """Only the chosen node and its final score are on record."""
    score = {"NodeID": row.allocation.node_id, "NormScore": row.allocation.score, "Scores": {}}
    # With no node evaluated, Nomad's CLI would say that none was eligible.
    return EMPTY_METRICS | {"NodePool": row.job.node_pool, "NodesEvaluated": 1, "ScoreMetaData": [score]}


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
