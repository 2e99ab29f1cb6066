"""A job as the web page shows it: how much of what it wants is running."""

from collections import Counter
from typing import Any

from muster.control.job_status import job_status, queued_allocations
from muster.model.job import Job
from muster.model.placement import PlacementFailure
from muster.state.state import State

# Those that need attention come first.
JOB_STATUSES = ("failed", "degraded", "pending", "deploying", "running", "waiting", "complete", "stopped")


def shown_status(state: State, job: Job) -> str:
    if job.stop:
        return "stopped"
    if job.is_parent:
        return "waiting"
    counts = Counter[str]()
    for (_, status), count in _counts(state, job).items():
        counts[status] += count
    desired = sum(group.count for group in job.task_groups)
    if job_status(state, job) == "dead":
        has_failed = counts["failed"] + counts["lost"] > 0 and counts["complete"] < desired
        return "failed" if has_failed else "complete" if desired else "stopped"
    deployment = state.latest_deployment(job.key)
    if deployment and deployment.is_active and (counts["running"] or counts["pending"]):
        return "deploying"
    if not counts["running"]:
        return "pending"
    is_short = job.type == "service" and counts["running"] < desired
    has_stalled = deployment and deployment.status == "failed" and deployment.job_version == job.version
    return "degraded" if is_short or has_stalled else "running"


def job_row(state: State, job: Job) -> dict[str, Any]:
    counts, queued = _counts(state, job), queued_allocations(state, job)
    is_counted = job.type in ("service", "batch") and not job.is_parent
    groups = [
        {
            "Name": group.name,
            "Desired": 0 if job.stop else group.count if is_counted else None,
            "Queued": queued[group.name],
            "Running": counts[group.name, "running"],
            "Pending": counts[group.name, "pending"],
            "Done": counts[group.name, "complete"] if job.type in ("batch", "sysbatch") else 0,
        }
        for group in job.task_groups
    ]
    children = state.jobs[job.key].children
    return {
        "ID": job.id,
        "Namespace": job.namespace,
        "ParentID": job.parent_id,
        "Type": job.type,
        "Launch": "" if not job.is_parent else "periodic" if job.periodic else "parameterized",
        "Priority": job.priority,
        "NodePool": job.node_pool,
        "Datacenters": job.datacenters,
        "Version": job.version,
        "Stop": job.stop,
        "Status": shown_status(state, job),
        "SubmitTime": job.submit_time,
        "Groups": groups,
        "Children": {"Pending": children.pending, "Running": children.running, "Dead": children.dead},
    }


def placement_failures(state: State, job: Job) -> dict[str, PlacementFailure]:
    """By group, of what waits for room now."""
    blocked = (each for each in state.evaluations.by("job", job.key) if each.status == "blocked")
    return {group: failure for each in blocked for group, failure in each.failures.items()}


def _counts(state: State, job: Job) -> Counter[tuple[str, str]]:
    """By group and status: those that are wanted, and those that ended in the latest version to have any."""
    counts, tallies = Counter[tuple[str, str]](), state.tallies.of(job.key)
    latest = max((each.job_index for each in tallies), default=0)
    for each, count in tallies.items():
        is_telling = each.is_live or (each.is_finished and each.job_index == latest)
        if is_telling and each.job_index >= job.create_index:
            counts[each.group, each.status] += count
    return counts
