"""Runs evaluations, and leaves behind the evaluations that finish their work later."""

from typing import NamedTuple

from msgspec.structs import replace

from muster.model.evaluation import Evaluation, new_evaluation
from muster.model.job import JobKey
from muster.model.moment import Moment
from muster.scheduler.reconcile import Reconciliation
from muster.state.changes import Changes
from muster.state.state import State

CHANGES_PER_PASS = 100  # About 10 ms of work.

# Nobody follows one of these by its id, so any evaluation of the job that starts later can stand in for it.
_UNFOLLOWED = ("alloc-failure", "deployment-watcher", "node-drain", "node-update", "preemption")


class _Run(NamedTuple):
    evaluation_id: str
    reconciliation: Reconciliation
    start_index: int


class Scheduler:
    """Remembers how far each evaluation has come. To forget that costs only time."""

    def __init__(self) -> None:
        self._runs: dict[JobKey, _Run] = {}

    def is_at_work(self, evaluation: Evaluation) -> bool:
        run = self._runs.get(evaluation.job_key)
        return run is not None and run.evaluation_id == evaluation.id

    def unfinished(self) -> list[str]:
        return [run.evaluation_id for run in self._runs.values()]

    def forget(self, evaluation_id: str) -> None:
        self._runs = {key: run for key, run in self._runs.items() if run.evaluation_id != evaluation_id}

    def advance(
        self, state: State, moment: Moment, evaluation_id: str, budget: int = CHANGES_PER_PASS
    ) -> Changes:
        """One pass. Apply its changes, or else `forget` the evaluation.

        The evaluation stays open while there is more to do, and a blocked one until all is placed.
        """
        evaluation = state.evaluations[evaluation_id]
        key = evaluation.job_key
        run = self._runs.pop(key, None)
        if run is None or run.evaluation_id != evaluation_id or not run.reconciliation.resume(moment):
            reconciliation = Reconciliation(state, state.jobs.get(key), state.job(key), evaluation, moment)
            run = _Run(evaluation_id, reconciliation, moment.index)
        is_done = run.reconciliation.advance(budget)
        changes = run.reconciliation.changes()
        if not is_done:
            self._runs[key] = run
            return changes
        concluded = _conclude(state, evaluation, run, moment)
        stamped = [replace(each, modify_index=moment.index, modify_time=moment.time) for each in concluded]
        return Changes([*changes.put, *stamped])


def _conclude(state: State, evaluation: Evaluation, run: _Run, moment: Moment) -> list[Evaluation]:
    job, plan = run.reconciliation.job, run.reconciliation.plan
    others = [
        other
        for other in state.evaluations.by("job", evaluation.job_key)
        if other.is_open and other.id != evaluation.id
    ]
    written = [
        replace(other, status="canceled", status_description="a later evaluation took over")
        for other in others
        if _is_covered(other, run)
    ]
    if job and run.reconciliation.is_overtaken:
        written.append(replace(new_evaluation(job, "alloc-failure", moment), previous_id=evaluation.id))
    if job and plan.wake_time and all(other.wait_until != plan.wake_time for other in others):
        is_reschedule = plan.wake_cause == "alloc-failure"
        written.append(
            replace(
                new_evaluation(job, plan.wake_cause, moment),
                wait_until=plan.wake_time,
                previous_id=evaluation.id,
                status_description=f"created for {'delayed rescheduling' if is_reschedule else 'a timeout'}",
            )
        )
    finished = replace(
        evaluation,
        status="complete",
        failures=plan.failures,
        deployment_id=evaluation.deployment_id or run.reconciliation.deployment_id,
    )
    if job is None or not plan.failures:
        return [*written, finished]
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
    return [*written, blocked, replace(finished, blocked_id=blocked.id)]


def _is_covered(other: Evaluation, run: _Run) -> bool:
    """Whether the run has seen everything that the other evaluation was to look at."""
    if other.status == "blocked":
        return True
    if other.wait_until:
        return other.wait_until != run.reconciliation.plan.wake_time
    return other.triggered_by in _UNFOLLOWED and other.create_index < run.start_index
