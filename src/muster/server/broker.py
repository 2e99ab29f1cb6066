"""Runs evaluations. Its queue is the state itself, so nothing is lost in a crash or a pause."""

import asyncio
from functools import partial

import structlog
from msgspec.structs import replace

from muster.host.runtime import Runtime, sleep, wait_and_clear
from muster.model.allocation import Allocation
from muster.model.cluster import SchedulerConfig
from muster.model.evaluation import Evaluation
from muster.model.moment import Moment
from muster.model.node import Node
from muster.scheduler.evaluate import evaluate
from muster.server.committer import Committer
from muster.state.changes import Changes
from muster.state.state import State
from muster.store.store import StoreError
from muster.text.duration import MILLISECOND, MINUTE, SECOND

SLICE = 10 * MILLISECOND

log = structlog.get_logger()


class Broker:
    def __init__(self, committer: Committer, runtime: Runtime) -> None:
        self._committer = committer
        self._runtime = runtime
        self._wake = asyncio.Event()
        self._room_appeared = True
        committer.on_decided.append(self._notice)

    def _notice(self, changes: Changes) -> None:
        for record in changes.put:
            if isinstance(record, Node) or (isinstance(record, Allocation) and not record.is_live):
                self._room_appeared = True
                self._wake.set()
            elif isinstance(record, Evaluation | SchedulerConfig):
                self._wake.set()

    async def run(self) -> None:
        state = self._committer.working
        while True:
            if state.scheduler_config.pause_eval_broker:
                await wait_and_clear(self._wake)
                continue
            now = self._runtime.wall()
            pending = state.evaluations.by("status", "pending")
            due = [evaluation for evaluation in pending if evaluation.wait_until <= now]
            if self._room_appeared:
                due += state.evaluations.by("status", "blocked")
                self._room_appeared = False
            if not due:
                # Capped, since the deadlines are by a wall clock that may be set meanwhile.
                waits = (min(evaluation.wait_until - now, MINUTE) for evaluation in pending)
                await wait_and_clear(self._wake, min(waits, default=None))
                continue
            try:
                await self._run_all(sorted(due, key=lambda each: (-each.priority, each.create_index)))
            except StoreError:
                self._room_appeared = True
                await sleep(SECOND)

    async def _run_all(self, evaluations: list[Evaluation]) -> None:
        slice_end = self._runtime.steady() + SLICE
        for evaluation in evaluations:
            done = self._committer.propose(partial(self._evaluate, evaluation.id))
            if evaluation is evaluations[-1] or self._runtime.steady() > slice_end:
                await done  # Lets readers in, and keeps the scheduler from running far ahead of the disk.
                slice_end = self._runtime.steady() + SLICE

    def _evaluate(self, evaluation_id: str, state: State, moment: Moment) -> Changes:
        evaluation = state.evaluations.get(evaluation_id)
        if evaluation is None or not evaluation.is_open:
            return Changes()
        if state.scheduler_config.pause_eval_broker:
            self._room_appeared = True  # The blocked ones that lose their turn here must get another.
            return Changes()
        try:
            changes = evaluate(state, moment, evaluation_id)
        except Exception as error:
            # One job that trips the scheduler must not take the server down at every start.
            log.exception("The scheduler failed", job=evaluation.job_id, evaluation=evaluation_id)
            failed = replace(evaluation, status="failed", status_description=repr(error))
            return Changes([replace(failed, modify_index=moment.index, modify_time=moment.time)])
        if evaluation.status == "blocked" and changes.written(Allocation):
            self._room_appeared = True  # It may have stopped at its budget and not for lack of room.
        return changes
