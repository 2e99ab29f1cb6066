"""The answers about a job that count its allocations or describe its history."""

from collections import Counter
from typing import Any

from muster.control.job_status import job_status, queued_allocations
from muster.model.job import Job
from muster.model.job_entry import ScalingEvent, Submission
from muster.state.state import State
from muster.state.tallies import Standing

_COUNTERS = {
    "pending": "Starting",
    "running": "Running",
    "complete": "Complete",
    "failed": "Failed",
    "lost": "Lost",
    "unknown": "Unknown",
}
_NO_ALLOCATIONS = dict.fromkeys(("Queued", *_COUNTERS.values()), 0)


def job_stub(state: State, job: Job, *, with_meta: bool) -> dict[str, Any]:
    return {
        "ID": job.id,
        "ParentID": job.parent_id,
        "Name": job.name,
        "Namespace": job.namespace,
        "Datacenters": job.datacenters,
        "NodePool": job.node_pool,
        "Multiregion": None,
        "Type": job.type,
        "Priority": job.priority,
        "Periodic": job.periodic is not None,
        "ParameterizedJob": job.parameterized_job is not None and not job.dispatched,
        "Stop": job.stop,
        "Status": job_status(state, job),
        "StatusDescription": "",
        "JobSummary": summary_to_wire(state, job),
        "CreateIndex": job.create_index,
        "ModifyIndex": state.jobs[job.key].modify_index,
        "JobModifyIndex": job.job_modify_index,
        "SubmitTime": job.submit_time,
        **({"Meta": job.meta} if with_meta and job.meta else {}),
    }


def summary_to_wire(state: State, job: Job) -> dict[str, Any]:
    groups = {
        name: _NO_ALLOCATIONS | {"Queued": count} for name, count in queued_allocations(state, job).items()
    }
    for each, count in _standings(state, job):
        groups.setdefault(each.group, dict(_NO_ALLOCATIONS))[_COUNTERS[each.status]] += count
    indexes = [state.tallies.modify_index(job.key)]
    indexes += [each.modify_index for each in state.evaluations.by("job", job.key) if each.failures]
    children = state.jobs[job.key].children
    return {
        "JobID": job.id,
        "Namespace": job.namespace,
        "Summary": groups,
        "Children": {"Pending": children.pending, "Running": children.running, "Dead": children.dead},
        "CreateIndex": job.create_index,
        "ModifyIndex": max([job.job_modify_index, children.modify_index, *indexes]),
    }


def scale_status(state: State, job: Job) -> dict[str, Any]:
    entry = state.jobs[job.key]
    placed, running, verdicts = Counter[str](), Counter[str](), Counter[tuple[str, bool | None]]()
    for each, count in _standings(state, job):
        if each.is_live:
            placed[each.group] += count
            running[each.group] += count if each.status == "running" else 0
            verdicts[each.group, each.is_healthy] += count
    groups = {
        group.name: {
            "Desired": group.count,
            "Placed": placed[group.name],
            "Running": running[group.name],
            "Healthy": verdicts[group.name, True],
            "Unhealthy": verdicts[group.name, False],
            "Events": [_scaling_event(each) for each in entry.scaling_events if each.group == group.name]
            or None,
        }
        for group in job.task_groups
    }
    return {
        "JobID": job.id,
        "Namespace": job.namespace,
        "JobCreateIndex": job.create_index,
        "JobModifyIndex": job.job_modify_index,
        "JobStopped": job.stop,
        "TaskGroups": groups,
    }


def submission_to_wire(submission: Submission, job: Job) -> dict[str, Any]:
    return {
        "JobID": job.id,
        "Namespace": job.namespace,
        "Version": job.version,
        "JobModifyIndex": job.job_modify_index,
        "Source": submission.source,
        "Format": submission.format,
        "Variables": submission.variables,
        "VariableFlags": submission.variable_flags or None,
    }


def _standings(state: State, job: Job) -> list[tuple[Standing, int]]:
    """Without those of a purged job that had the same name."""
    counts = state.tallies.of(job.key).items()
    return [(each, count) for each, count in counts if each.job_index >= job.create_index]


def _scaling_event(event: ScalingEvent) -> dict[str, Any]:
    return {
        "Count": event.count,
        "PreviousCount": event.previous_count,
        "Message": event.message,
        "Error": event.error,
        "Meta": event.meta or None,
        "EvalID": event.evaluation_id or None,
        "Time": event.time,
        "CreateIndex": event.index,
    }
