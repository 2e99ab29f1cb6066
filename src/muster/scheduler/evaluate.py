"""Runs one evaluation, and leaves behind the evaluations that finish its work later."""

from msgspec.structs import replace

from muster.model.evaluation import Evaluation, new_evaluation
from muster.model.job import Job
from muster.model.moment import Moment
from muster.scheduler.reconcile import Plan, reconcile
from muster.state.changes import Changes
from muster.state.state import State

ALLOCATIONS_PER_PASS = 500  # About 10 ms of work.


def evaluate(state: State, moment: Moment, evaluation_id: str, budget: int = ALLOCATIONS_PER_PASS) -> Changes:
    """The evaluation stays open while there is more to do, and a blocked one until all is placed."""
    evaluation = state.evaluations[evaluation_id]
    entry, job = state.jobs.get(evaluation.job_key), state.job(evaluation.job_key)
    plan = reconcile(state, job, entry.renewed_index if entry else 0, evaluation, moment, budget)
    evaluations = [] if plan.is_partial else _conclude(state, job, evaluation, plan, moment)
    stamped = [replace(each, modify_index=moment.index, modify_time=moment.time) for each in evaluations]
    return Changes([*plan.allocations.values(), *stamped])


def _conclude(
    state: State, job: Job | None, evaluation: Evaluation, plan: Plan, moment: Moment
) -> list[Evaluation]:
    others = [
        other
        for other in state.evaluations.by("job", evaluation.job_key)
        if other.is_open and other.id != evaluation.id
    ]
    # This pass has seen everything that an earlier blocked or delayed evaluation was waiting to look at.
    superseded = [
        other
        for other in others
        if other.status == "blocked" or other.wait_until not in (0, plan.reschedule_at)
    ]
    written = [
        replace(other, status="canceled", status_description="a later evaluation took over")
        for other in superseded
    ]
    if job and plan.reschedule_at and all(other.wait_until != plan.reschedule_at for other in others):
        written.append(
            replace(
                new_evaluation(job, "alloc-failure", moment),
                wait_until=plan.reschedule_at,
                previous_id=evaluation.id,
                status_description="created for delayed rescheduling",
            )
        )
    if job is None or not plan.failures:
        return [*written, replace(evaluation, status="complete", failures={})]
    if evaluation.status == "blocked":
        unchanged = plan.failures == evaluation.failures
        return written if unchanged else [*written, replace(evaluation, failures=plan.failures)]
    blocked = replace(
        new_evaluation(job, "queued-allocs", moment),
        status="blocked",
        status_description="created to place remaining allocations",
        previous_id=evaluation.id,
        failures=plan.failures,
    )
    finished = replace(evaluation, status="complete", failures=plan.failures, blocked_id=blocked.id)
    return [*written, blocked, finished]
