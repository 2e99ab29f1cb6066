"""Runs evaluations. Its queue is the state itself, so nothing is lost in a crash or a pause."""

import asyncio
from functools import partial

import structlog
from msgspec.structs import replace

from muster.host.runtime import SLICE, Runtime, sleep, wait_and_clear
from muster.model.allocation import Allocation
from muster.model.cluster import SchedulerConfig
from muster.model.evaluation import Evaluation
from muster.model.job import Job, JobKey
from muster.model.moment import Moment
from muster.model.node import Node
from muster.scheduler.evaluate import Scheduler
from muster.server.committer import Commit, Committer
from muster.state.changes import Changes
from muster.state.state import State
from muster.store.store import StoreError
from muster.text.duration import MINUTE, SECOND

_BREATH_SECONDS = 0.001  # A read takes several turns of the loop.
_REST_PER_RETRY = 4  # Times as long as the blocked evaluations took, so that they never hog the server.

log = structlog.get_logger()


class Broker:
    def __init__(self, committer: Committer, runtime: Runtime) -> None:
        self._committer = committer
        self._runtime = runtime
        self._scheduler = Scheduler()
        self._wake = asyncio.Event()
        self._unwritten: asyncio.Future[Commit] | None = None
        self._room_appeared = True
        self._to_retry: set[str] = set()  # Blocked evaluations that have not looked at the new room yet.
        self._retry_time = 0  # By the steady clock.
        committer.on_decided.append(self._notice)

    @property
    def begun(self) -> list[str]:
        """The evaluations that need a further pass."""
        return self._scheduler.unfinished()

    def _notice(self, changes: Changes) -> None:
        for record in changes.put:
            # A job may have lowered its priority, and so made way.
            if isinstance(record, Job | Node | SchedulerConfig) or (
                isinstance(record, Allocation) and not record.is_live
            ):
                self._room_appeared = True
                self._wake.set()
            elif isinstance(record, Evaluation):
                self._wake.set()

    async def run(self) -> None:
        state = self._committer.working
        while True:
            if state.scheduler_config.pause_eval_broker:
                await wait_and_clear(self._wake)
            elif due := self._due(state):
                try:
                    await self._run_round(due)
                except StoreError:
                    self._scheduler, self._room_appeared, self._unwritten = Scheduler(), True, None
                    await sleep(SECOND)
            else:
                await wait_and_clear(self._wake, self._time_to_next(state))

    def _due(self, state: State) -> list[Evaluation]:
        """One for each job, the most urgent first."""
        now, blocked = self._runtime.wall(), state.evaluations.by("status", "blocked")
        if self._room_appeared and self._runtime.steady() >= self._retry_time:
            self._to_retry, self._room_appeared = {each.id for each in blocked}, False
        due = [each for each in state.evaluations.by("status", "pending") if each.wait_until <= now]
        due.sort(key=lambda each: each.create_index)
        due += [each for each in blocked if each.id in self._to_retry] if self._to_retry else []
        by_job: dict[JobKey, Evaluation] = {}
        for evaluation_id in self._scheduler.unfinished():
            if (evaluation := state.evaluations.get(evaluation_id)) and evaluation.is_open:
                by_job[evaluation.job_key] = evaluation
            else:
                self._scheduler.forget(evaluation_id)
        for evaluation in due:
            by_job.setdefault(evaluation.job_key, evaluation)
        return sorted(by_job.values(), key=lambda each: (-each.priority, each.create_index))

    def _time_to_next(self, state: State) -> int | None:
        # Capped, since the deadlines are by a wall clock that may be set meanwhile.
        now = self._runtime.wall()
        waits = [min(each.wait_until - now, MINUTE) for each in state.evaluations.by("status", "pending")]
        if self._room_appeared:
            waits.append(self._retry_time - self._runtime.steady())
        return min(waits, default=None)

    async def _run_round(self, evaluations: list[Evaluation]) -> None:
        """One pass each, so that a large job holds up no small one, unless it is more important."""
        steady, lowest_priority, retrying = self._runtime.steady, 0, 0
        slice_end, done = steady() + SLICE, None
        for evaluation in evaluations:
            if evaluation.priority < lowest_priority:
                break
            if self._unwritten and self._unwritten.done():
                self._unwritten.result()  # No pass may build on one that was dropped.
            start = steady()
            done = self._committer.propose(partial(self._evaluate, evaluation.id))
            retrying += steady() - start if evaluation.status == "blocked" else 0
            if self._scheduler.is_at_work(evaluation):
                lowest_priority = evaluation.priority
            if steady() > slice_end:
                await self._pause(done)
                slice_end = steady() + SLICE
        if retrying:
            self._retry_time = steady() + _REST_PER_RETRY * retrying
        if done:
            await (self._pause(done) if self._scheduler.unfinished() else done)

    async def _pause(self, done: asyncio.Future[Commit]) -> None:
        """Lets readers in. The scheduler works on while the disk does, but only one slice ahead of it."""
        before, self._unwritten = self._unwritten, done
        if before:
            await before
        await asyncio.sleep(_BREATH_SECONDS)

    def _evaluate(self, evaluation_id: str, state: State, moment: Moment) -> Changes:
        evaluation = state.evaluations.get(evaluation_id)
        if evaluation is None or not evaluation.is_open or state.scheduler_config.pause_eval_broker:
            return Changes()
        if not (is_resumed := self._scheduler.is_at_work(evaluation)):
            self._to_retry.discard(evaluation_id)
        try:
            changes = self._scheduler.advance(state, moment, evaluation_id)
        except Exception as error:
            # One job that trips the scheduler must not take the server down at every start.
            log.exception("The scheduler failed", job=evaluation.job_id, evaluation=evaluation_id)
            failed = replace(evaluation, status="failed", status_description=repr(error))
            return Changes([replace(failed, modify_index=moment.index, modify_time=moment.time)])
        if is_resumed:
            # Room may have appeared behind its earlier passes, before its blocked evaluation existed.
            self._to_retry.update(each.blocked_id for each in changes.written(Evaluation) if each.blocked_id)
        return changes
