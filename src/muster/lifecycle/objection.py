"""What a node must not take from a server, since it could not act on it or would store it for ever."""

from collections.abc import Mapping

from muster.lifecycle.run import AllocationRun
from muster.model.assignment import Assignment
from muster.model.job import Job, VersionKey


def objection_to(assignment: Assignment, jobs: Mapping[VersionKey, Job], run: AllocationRun | None) -> str:
    """Why it cannot be taken, or "". `run` is what the node already has under that id."""
    job = jobs.get(assignment.version_key)
    group = job.group(assignment.group) if job else None
    if group is None or not group.tasks:
        return "the node has no such version of its job, or that has no such group with tasks"
    names = [task.name for task in group.tasks]
    if not all(map(_is_folder_name, (assignment.id, *names))):
        return "its id, or the name of a task, cannot be a folder's name"
    if run and (_place(run.assignment) != _place(assignment) or run.tasks.keys() != set(names)):
        return "an allocation cannot change its job, its group or its tasks"
    return ""


def _place(assignment: Assignment) -> tuple[str, ...]:
    return (*assignment.job_key, assignment.group)


def _is_folder_name(name: str) -> bool:
    return name not in ("", ".", "..") and "/" not in name and "\0" not in name
