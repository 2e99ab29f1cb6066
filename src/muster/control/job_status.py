"""A job's status, derived from its allocations and evaluations."""

from muster.model.job import Job, JobKey
from muster.state.state import State


def job_status(state: State, job: Job) -> str:
    """ "pending", "running" or "dead", as in Nomad."""
    if job.stop:
        return "dead"
    if job.is_parent or job.type == "system":
        return "running"
    if any(standing.is_live for standing in state.tallies.of(job.key)):
        return "running"
    if any(evaluation.is_open for evaluation in state.evaluations.by("job", job.key)):
        return "pending"
    return "dead"


def has_unfinished_allocations(state: State, key: JobKey) -> bool:
    return any(not standing.is_finished for standing in state.tallies.of(key))


def queued_allocations(state: State, job: Job) -> dict[str, int]:
    """By group, how many allocations wait for room."""
    queued = {group.name: 0 for group in job.task_groups}
    for evaluation in state.evaluations.by("job", job.key):
        if evaluation.status == "blocked":
            queued.update((name, failure.unplaced) for name, failure in evaluation.failures.items())
    return queued
