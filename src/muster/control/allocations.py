"""Changes to single allocations: a node's reports, and an operator's order to stop."""

from collections.abc import Iterable

from msgspec.structs import replace

from muster.control.refusal import NotFoundError
from muster.model.allocation import Allocation
from muster.model.evaluation import Evaluation, new_evaluation
from muster.model.moment import Moment
from muster.model.report import Report
from muster.state.changes import Changes
from muster.state.state import State


def accept_reports(state: State, moment: Moment, node_id: str, reports: Iterable[Report]) -> Changes:
    """A report that is late, repeated, or about an allocation that is not this node's changes nothing."""
    accepted: dict[str, Allocation] = {}
    failed: list[Allocation] = []
    for report in reports:
        old = accepted.get(report.allocation_id) or state.allocations.get(report.allocation_id)
        if old is None or old.node_id != node_id or not _supersedes(report, old.report):
            continue
        new = replace(old, report=report, modify_index=moment.index, modify_time=moment.time)
        if new.is_finished and not old.is_finished:
            new = replace(new, finish_time=moment.time)
            if old.is_live and not _has_done_its_work(state, new):
                failed.append(new)
        accepted[new.key] = new
    return Changes([*accepted.values(), *evaluations_for(state, moment, failed, "alloc-failure")])


def stop_allocation(
    state: State, moment: Moment, allocation_id: str, *, skip_shutdown_delay: bool = False
) -> Changes:
    """Its job is evaluated too, and so gets a replacement."""
    allocation = state.allocations.get(allocation_id)
    if allocation is None:
        raise NotFoundError("alloc not found")
    evaluations = evaluations_for(state, moment, [allocation], "alloc-stop")
    if allocation.assignment.stop or _has_done_its_work(state, allocation):
        return Changes(evaluations)
    stopped = allocation.stopped("an operator stopped it", moment, skip_shutdown_delay=skip_shutdown_delay)
    return Changes([stopped, *evaluations])


def evaluations_for(
    state: State, moment: Moment, allocations: Iterable[Allocation], triggered_by: str, node_id: str = ""
) -> list[Evaluation]:
    """One for each job, even a purged one, whose allocations may still have to be given up."""
    jobs = {each.assignment.job_key: state.assigned_job(each) for each in allocations}
    return [
        new_evaluation(state.job(key) or job, triggered_by, moment, node_id=node_id)
        for key, job in jobs.items()
    ]


def _has_done_its_work(state: State, allocation: Allocation) -> bool:
    return allocation.status == "complete" and state.assigned_job(allocation).type == "batch"


def _supersedes(report: Report, known: Report | None) -> bool:
    """An allocation only moves forward: once it has ended, it may have been replaced."""
    return known is None or (report.order > known.order and (report.is_finished or not known.is_finished))
