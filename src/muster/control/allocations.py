"""Changes to single allocations: a node's reports, and an operator's order to stop."""

from collections.abc import Iterable

from msgspec.structs import replace

from muster.catalog.fitness import passes_checks, runs_steadily
from muster.control.hold import require_unheld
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
    ended: list[Allocation] = []
    for report in reports:
        old = accepted.get(report.allocation_id) or state.allocations.get(report.allocation_id)
        if old is None or old.node_id != node_id or not _supersedes(report, old.report):
            continue
        new = with_report(state, moment, old, report)
        if new.is_finished and not old.is_finished:
            new = replace(new, finish_time=moment.time)
            if old.is_live and not _has_done_its_work(state, new):
                failed.append(new)
            if new.assignment.stop:
                ended.append(new)
        accepted[new.key] = new
    for each in ended:
        successor = state.allocations.get(each.next_id)
        while successor and successor.assignment.awaited_id == each.key:
            if successor.is_live:
                accepted[successor.key] = accepted.get(successor.key, successor).released(moment)
            successor = state.allocations.get(successor.next_id)
    return Changes([*accepted.values(), *evaluations_for(state, moment, failed, "alloc-failure")])


def stop_allocation(
    state: State, moment: Moment, allocation_id: str, *, skip_shutdown_delay: bool = False
) -> Changes:
    """Its job is evaluated too, and so gets a replacement."""
    require_unheld(state)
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


def evaluations_for_node(state: State, moment: Moment, node_id: str) -> list[Evaluation]:
    """After a change to what the node is or may do: for the jobs that it runs, and for every system job."""
    jobs = {
        each.assignment.job_key: state.job(each.assignment.job_key) or state.assigned_job(each)
        for each in state.allocations.by("node", node_id)
        if not each.is_finished
    }
    for entry in (*state.jobs.by("type", "system"), *state.jobs.by("type", "sysbatch")):
        job = state.job(entry.key)
        # What another job launched was meant for the nodes of that moment.
        if job and not (job.stop or job.is_parent or job.parent_id):
            jobs[job.key] = job
    return [new_evaluation(job, "node-update", moment, node_id=node_id) for job in jobs.values()]


def with_report(state: State, moment: Moment, old: Allocation, report: Report) -> Allocation:
    """The server times how long it has been doing well, so that no node's clock has a say in a rollout."""
    new = old.changed(moment, report=report, running_since=0, passing_since=0)
    if report.status != "running" or not runs_steadily(group := state.running_group(new), report):
        return new
    # Reports are states, so a quick restart may show in nothing but its count.
    is_unbroken = old.report is not None and old.report.restarts == report.restarts
    running_since, passing_since = (old.running_since, old.passing_since) if is_unbroken else (0, 0)
    return replace(
        new,
        running_since=running_since or moment.time,
        passing_since=(passing_since or moment.time) if passes_checks(group, report) else 0,
    )


def _has_done_its_work(state: State, allocation: Allocation) -> bool:
    return allocation.is_complete and state.assigned_job(allocation).is_batch


def _supersedes(report: Report, known: Report | None) -> bool:
    """An allocation only moves forward: once it has ended, it may have been replaced."""
    return known is None or (report.order > known.order and (report.is_finished or not known.is_finished))
