"""Keeps a parent's count of its children, so that no read has to go through them."""

from collections import Counter

from msgspec.structs import replace

from muster.control.job_status import has_unfinished_allocations, job_status
from muster.model.job import JobKey
from muster.model.job_entry import Children, JobEntry
from muster.model.moment import Moment
from muster.state.changes import Record
from muster.state.state import State


def recount(state: State, moment: Moment, child: JobEntry) -> list[Record]:
    """What to write so that the parent counts this child as it is. It runs until its processes have ended."""
    job = state.job(child.key)
    assert job is not None
    status = "running" if has_unfinished_allocations(state, child.key) else job_status(state, job)
    if status == child.counted_as:
        return []
    return [replace(child, counted_as=status), *parent_counting(state, moment, child, status)]


def parent_counting(state: State, moment: Moment, child: JobEntry, status: str) -> list[JobEntry]:
    """The child's parent, if it has one, with the child counted under `status` in place of `counted_as`."""
    parent = state.jobs.get(child.parent_key)
    if parent is None or status == child.counted_as:
        return []
    return [replace(parent, children=parent.children.moved(child.counted_as, status, moment.index))]


def orphans_of(state: State, key: JobKey) -> Children:
    """A new job takes over the children of a purged one of its name, so that it overlaps none of them."""
    return Children(**Counter(each.counted_as for each in state.jobs.by("parent", key)))
