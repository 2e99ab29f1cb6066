"""Works through an agenda."""

import asyncio
from functools import partial
from typing import Generic

import structlog

from muster.control.agenda import Agenda, Subject
from muster.host.runtime import SLICE, Runtime, sleep, wait_and_clear
from muster.model.moment import Moment
from muster.server.committer import Committer
from muster.state.changes import Changes
from muster.state.state import State
from muster.store.store import StoreError
from muster.text.duration import MILLISECOND, SECOND

_SHORTEST_REST = 20 * MILLISECOND  # So that a burst of changes shares one review.
_REST_PER_WORK = 4

log = structlog.get_logger()


class Attendant(Generic[Subject]):
    """Remembers nothing that it cannot find again in the state."""

    def __init__(self, agenda: Agenda[Subject], committer: Committer, runtime: Runtime) -> None:
        self._agenda = agenda
        self._committer = committer
        self._runtime = runtime
        self._due: dict[Subject, int] = {}
        self._wake = asyncio.Event()
        committer.on_decided.append(self._notice)

    async def run(self) -> None:
        while True:
            self._due = dict.fromkeys(self._agenda.subjects(self._committer.working), 0)
            works_since = self._committer.works_since
            try:
                # A write that failed took back decisions, whoever made them.
                while works_since == self._committer.works_since:
                    await self._attend()
            except StoreError:
                await sleep(SECOND)

    def _notice(self, changes: Changes) -> None:
        state, concerned = self._committer.working, self._agenda.concerned
        for records in (changes.put, changes.delete):
            for record in records:
                for subject in concerned(state, record):
                    self._due[subject] = 0
                    self._wake.set()

    async def _attend(self) -> None:
        now, work, unbroken = self._runtime.wall(), 0, 0
        subjects = [subject for subject, due in self._due.items() if due <= now]
        for number, subject in enumerate(subjects, 1):
            start = self._runtime.steady()
            done = self._committer.propose(partial(self._review, subject))
            unbroken += self._runtime.steady() - start
            if unbroken > SLICE or number == len(subjects):
                await done
                work, unbroken = work + unbroken, 0
        if subjects:
            await sleep(max(_SHORTEST_REST, _REST_PER_WORK * work))
        else:
            # Capped, since the deadlines are by a wall clock that may be set meanwhile.
            await wait_and_clear(self._wake, min([now + SECOND, *self._due.values()]) - now)

    def _review(self, subject: Subject, state: State, moment: Moment) -> Changes:
        del self._due[subject]
        try:
            changes, due = self._agenda.review(state, moment, subject)
        except Exception:
            # One subject that trips its review must not take the server down at every start.
            log.exception("A review failed", agenda=self._agenda.name, subject=str(subject))
            changes, due = Changes(), moment.time + 10 * SECOND
        if due is not None:
            self._due[subject] = due
        return changes
