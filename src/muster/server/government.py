"""Leads whenever this server is elected, and follows otherwise."""

import asyncio
from collections.abc import Callable
from typing import NamedTuple

import structlog

from muster.control.refusal import ConflictError
from muster.host.runtime import sleep
from muster.server.committer import Commit, Committer, Decision, NotLeaderError
from muster.server.leadership import Leadership
from muster.store.council import Council, Tenure
from muster.store.etcd.api import EtcdError
from muster.store.store import StoreError
from muster.text.duration import MILLISECOND

_REST_AFTER_FAILED_START = 250 * MILLISECOND

log = structlog.get_logger()


class _Replacement(NamedTuple):
    least_index: int
    decide: Decision
    done: asyncio.Future[Commit]


class _StartAnew(Exception):  # noqa: N818
    """Raised inside a leadership's task group, to end all of its loops."""


class Government:
    def __init__(
        self, council: Council, new_leadership: Callable[[Tenure], Leadership], on_change: Callable[[], None]
    ) -> None:
        self._council, self._new_leadership, self._on_change = council, new_leadership, on_change
        self._replacement: _Replacement | None = None
        self._has_led = False
        self.leadership: Leadership | None = None  # Once it has started.

    async def run(self) -> None:
        while True:
            tenure = await self._council.elected()
            if self._council.is_shared:
                log.info("This server leads")
            async with asyncio.TaskGroup() as tasks:
                leading = tasks.create_task(self._lead(tenure))
                await tenure.hold()
                leading.cancel()
            log.warning("This server no longer leads")

    async def replace_state(self, index: int, decide: Decision) -> Commit:
        if self._replacement:
            raise ConflictError("another restore is under way")
        if self.leadership is None:
            raise NotLeaderError
        self._replacement = _Replacement(index, decide, asyncio.get_running_loop().create_future())
        self.leadership.committer.finish()
        return await asyncio.shield(self._replacement.done)

    async def _lead(self, tenure: Tenure) -> None:
        task = asyncio.current_task()
        assert task
        try:
            # A task group that is already ending with an error swallows a cancellation.
            while not task.cancelling():
                leadership = self._new_leadership(tenure)
                try:
                    await self._lead_once(leadership)
                except* _StartAnew:
                    pass
                except* EtcdError:
                    await sleep(_REST_AFTER_FAILED_START)
                except* StoreError:
                    # A disk that fails during a restore ends a running agent no more than at any other time.
                    if not (self._has_led and leadership.committer.failure):
                        raise
                    await sleep(_REST_AFTER_FAILED_START)
        finally:
            self._settle(StoreError("this server no longer leads; the change may or may not have been made"))

    async def _lead_once(self, leadership: Leadership) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                writer = tasks.create_task(leadership.committer.run())
                outcome = await _replace(leadership.committer, self._replacement)
                try:
                    await leadership.start(tasks)
                finally:
                    self._settle(outcome)
                self.leadership, self._has_led = leadership, True
                self._on_change()
                await writer
                raise _StartAnew
        finally:
            self.leadership = None
            leadership.end()
            self._on_change()

    def _settle(self, outcome: Commit | Exception | None) -> None:
        if self._replacement and outcome is not None:
            done, self._replacement = self._replacement.done, None
            if isinstance(outcome, Exception):
                done.set_exception(outcome)
                done.exception()  # Whoever asked may have gone.
            else:
                done.set_result(outcome)


async def _replace(committer: Committer, replacement: _Replacement | None) -> Commit | Exception | None:
    if replacement is None:
        return None
    committer.working.index = max(committer.working.index, replacement.least_index - 1)
    try:
        return await committer.propose(replacement.decide)
    except Exception as error:  # It is the failure of that request, and not of the leader.
        return error
