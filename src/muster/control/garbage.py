"""Removes records that nothing needs any more."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from muster.control.job_status import job_status
from muster.control.outside_records import on_host
from muster.model.allocation import Allocation
from muster.model.job import JobKey
from muster.model.moment import Moment
from muster.state.catalog_index import CatalogIndex
from muster.state.changes import Changes, Record
from muster.state.state import State
from muster.text.duration import HOUR

JOB_AGE = 4 * HOUR
ALLOCATION_AGE = HOUR
NODE_AGE = 24 * HOUR
TOMBSTONE_AGE = 90 * 24 * HOUR  # For an agent that never returns.
KEPT_EMPTY_SERVICE_MARKS = 1000


def collect_jobs(state: State, moment: Moment, keys: Iterable[JobKey], *, force: bool) -> Changes:
    """Collect what belongs to these jobs. `force` ignores how recently it ended."""
    return Changes(delete=[record for key in keys for record in _job_garbage(state, moment, key, force)])


def collect_nodes(state: State, moment: Moment, *, force: bool) -> Changes:
    """What their agents owned goes with them, and comes back if an agent does."""
    garbage: list[Record] = [each for each in state.tombstones if moment.time - each.time > TOMBSTONE_AGE]
    for node in state.nodes:
        is_old = node.status == "down" and (force or moment.time - node.status_time > NODE_AGE)
        if is_old and not state.allocations.by("node", node.key):
            host = state.host_of_agent(node.key)
            garbage += [node, host, *on_host(state, host.key)] if host else [node]
    return Changes(delete=garbage)


def collect_service_marks(state: State, moment: Moment, catalog: CatalogIndex) -> Changes:
    """This moves the index of every service that has no instances, so it waits until there are many."""
    empty = [mark for mark in state.service_marks if not catalog.instances(mark.key, "all")]
    in_consul = [
        mark for mark in state.consul_marks if mark.name and not catalog.consul.has_service(mark.name)
    ]
    if max(len(empty), len(in_consul)) <= KEPT_EMPTY_SERVICE_MARKS:
        return Changes()
    return Changes([replace(state.cluster, service_index_floor=moment.index)], delete=[*empty, *in_consul])


def _job_garbage(state: State, moment: Moment, key: JobKey, force: bool) -> Iterator[Record]:
    def is_older(time: int, age: int) -> bool:
        return force or moment.time - time > age

    entry, job = state.jobs.get(key), state.job(key)
    allocations, evaluations = state.allocations.by("job", key), state.evaluations.by("job", key)
    if entry and job:
        # A service job that is not stopped stays, even at a count of 0: somebody may scale it up again.
        is_over = job.stop or (job.type == "batch" and job_status(state, job) == "dead")
        if (
            is_over
            and is_older(job.submit_time, JOB_AGE)
            and all(each.is_finished and is_older(each.finish_time, JOB_AGE) for each in allocations)
            and not any(evaluation.is_open for evaluation in evaluations)
        ):
            yield entry
            entry = None

    def holds_its_slot(allocation: Allocation) -> bool:
        """Without it, the scheduler would take the slot for empty and run it again."""
        assignment = allocation.assignment
        return entry is not None and not assignment.stop and assignment.job_index >= entry.renewed_index

    needed_versions = set(entry.history if entry else ())
    needed_evaluations = set()
    for allocation in allocations:
        is_old = allocation.is_finished and is_older(allocation.finish_time, ALLOCATION_AGE)
        if is_old and not holds_its_slot(allocation):
            yield allocation
            continue
        needed_evaluations.add(allocation.evaluation_id)
        needed_versions.add(allocation.assignment.job_index)
        if allocation.report:
            needed_versions.add(allocation.report.job_index)
    for evaluation in evaluations:
        is_needed = evaluation.is_open or evaluation.id in needed_evaluations
        if not is_needed and is_older(evaluation.modify_time, ALLOCATION_AGE):
            yield evaluation
    for version in state.job_versions.by("job", key):
        if version.job_modify_index not in needed_versions:
            yield version
            if submission := state.submissions.get(version.version_key):
                yield submission
