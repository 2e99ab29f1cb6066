"""Keeps a real Consul's catalog equal to what is wanted, by reading and comparing one node at a time.

A node is looked at when a commit changes it, after each write to it, and in a sweep over all of them,
which follows every change in Consul. Withdrawals have workers of their own, which no other work can occupy.
"""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Mapping
from contextlib import nullcontext, suppress
from functools import partial
from typing import NamedTuple

import structlog

from muster.bridge.attempts import Attempts
from muster.bridge.catalog_calls import make, read_holding, read_own_names, require_real_consul
from muster.bridge.comparison import Step, compare
from muster.bridge.consul import Consul, ConsulError
from muster.bridge.wanted import Wanted
from muster.host.runtime import Bell, Runtime, sleep, timeout_without_lag, wait_and_clear
from muster.model.bridge_marks import SOURCE, SOURCE_KEY
from muster.text.duration import MILLISECOND, MINUTE, SECOND

_WORKERS = 4  # Of each kind.
_WRITES_AT_ONCE = 4  # By one worker.
_STEPS_IN_A_VISIT = 128  # Then the other nodes have their turn.
_HURRIED_PATIENCE = SECOND  # So that a call which is lost is made again within the drain delay.
_HURRIED_TRIES, _HURRIED_REST = 3, 150 * MILLISECOND
_REST = 250 * MILLISECOND
_REST_AFTER_FAILURE = 500 * MILLISECOND
_LONGEST_WAIT = 20 * SECOND  # For a change that wakes no blocking query, such as a wiped Consul.
_MARKED = {"node-meta": f"{SOURCE_KEY}:{SOURCE}"}
_WATCHED = ("/v1/catalog/nodes", "/v1/catalog/services", "/v1/health/state/any")

log = structlog.get_logger()


class Problem(NamedTuple):
    node: str
    service: str
    id: str
    cause: str


class Publisher:
    def __init__(
        self,
        consul: Consul,
        wanted: Wanted,
        cluster_ids: Collection[str],
        may_make: Callable[[Step], bool],
        runtime: Runtime,
    ) -> None:
        self._consul, self._wanted, self._cluster_ids = consul, wanted, cluster_ids
        self._may_make, self._runtime = may_make, runtime
        self._attempts = Attempts()
        # Ordered sets of nodes' names.
        self._urgent: dict[str, None] = {}
        self._followed_up: dict[str, None] = {}
        self._changed: dict[str, None] = {}
        self._swept: dict[str, None] = {}
        self._hurried: set[str] = set()
        self._visited: set[str] = set()
        self._bell = Bell()
        self._sweep_is_due = asyncio.Event()
        self._unequal: dict[str, int] = {}  # Since when each node has not been seen to be right.
        self._differences: dict[str, int] = {}
        self._obstacles: dict[str, list[Problem]] = {}
        self._withheld: dict[str, Step] = {}  # One of each node's steps that `may_make` has forbidden.
        self._unread: dict[str, str] = {}  # Why, by a node's name, or "" for the list of nodes.
        self._unswept_since: int | None = runtime.steady()
        self._quiet_until = 0  # The status has all failures, and the log one a minute.
        self.writes = {"made": 0, "failed": 0}

    @property
    def trouble(self) -> str:
        """Why Consul cannot be read, or ""."""
        return next(iter(self._unread.values()), "")

    @property
    def lag(self) -> int:
        """For how many nanoseconds Consul has not been known to be right. 0 while it is."""
        times = [*self._unequal.values(), *([] if self._unswept_since is None else [self._unswept_since])]
        return max(self._runtime.steady() - min(times), 1) if times else 0

    @property
    def differences(self) -> int:
        return sum(self._differences.values())

    def problems(self) -> list[Problem]:
        stuck = [
            Problem(step.stand.name, step.listing.offer.name if step.listing else "", step.key, cause)
            for step, cause in self._attempts.stuck()
        ]
        return sorted([*stuck, *(each for found in self._obstacles.values() for each in found)])

    def take_over(self, failed: "Publisher", cause: str) -> None:
        """Or a fault that recurs would keep the lag too short for any alert."""
        self._unswept_since = self._runtime.steady() - failed.lag
        self._unread[""] = cause
        self.writes = failed.writes

    def notice(self, changed: Mapping[str, bool]) -> None:
        """Takes what `Wanted.put` returns."""
        for name, is_urgent in changed.items():
            (self._urgent if is_urgent else self._changed)[name] = None
            self._unequal.setdefault(name, self._runtime.steady())
        self._bell.ring()

    async def run(self) -> None:
        """`wanted` must be complete by now: whatever it lacks is withdrawn."""
        self._sweep_is_due.set()
        ordinary = (self._followed_up, self._changed, self._swept)
        async with asyncio.TaskGroup() as tasks:
            for _ in range(_WORKERS):
                tasks.create_task(self._work(self._hurried, (self._urgent,), self._hurry))
                tasks.create_task(self._work(self._visited, ordinary, self._visit))
            for path in _WATCHED:
                tasks.create_task(self._watch(path))
            tasks.create_task(self._sweep())
            while True:
                await sleep(_REST)
                self._swept.update(dict.fromkeys(self._attempts.due(self._runtime.steady())))
                self._swept.update(
                    {name: None for name, step in self._withheld.items() if self._may_make(step)}
                )
                self._bell.ring()

    async def _work(
        self, busy: set[str], queues: tuple[dict[str, None], ...], visit: Callable[[str], Awaitable[None]]
    ) -> None:
        while True:
            if (name := next((each for queue in queues for each in queue if each not in busy), None)) is None:
                await self._bell.wait()
                continue
            for queue in queues:
                queue.pop(name, None)
            busy.add(name)
            await visit(name)
            busy.remove(name)
            self._bell.ring()
            await asyncio.sleep(0)

    async def _hurry(self, name: str) -> None:
        """Beside an ordinary visit, which may hang. The one that follows settles any race between them."""
        for _ in range(_HURRIED_TRIES):
            is_done = False
            with suppress(ConsulError, TimeoutError):
                async with timeout_without_lag(_HURRIED_PATIENCE):
                    steps = await self._plan(name)
                is_done = await self._make_all([step for step in steps if step.is_urgent], _HURRIED_PATIENCE)
            self._followed_up[name] = None
            if is_done:
                return
            self._bell.ring()
            await sleep(_HURRIED_REST)

    async def _visit(self, name: str) -> None:
        try:
            steps = await self._plan(name)
        except ConsulError as error:
            self._note_unread(name, str(error))
            self._unequal.setdefault(name, self._runtime.steady())
            await sleep(_REST_AFTER_FAILURE)
            self._changed[name] = None
            return
        if steps:
            await self._make_all(steps[:_STEPS_IN_A_VISIT], None)
            self._changed[name] = None

    async def _plan(self, name: str) -> list[Step]:
        """The steps that may be made now."""
        held = await read_holding(self._consul, name)
        self._note_unread(name, "")
        wanted, now = self._wanted.nodes.get(name), self._runtime.steady()
        steps, obstacles = compare(wanted, held, self._cluster_ids)
        if steps or obstacles:
            self._unequal.setdefault(name, now)
            self._differences[name] = len(steps) + len(obstacles)
            listings = wanted.listings if wanted else {}
            self._obstacles[name] = [
                Problem(name, listings[key].offer.name if key else "", key, cause)
                for key, cause in obstacles.items()
            ]
        else:
            for facts in (self._unequal, self._differences, self._obstacles):
                facts.pop(name, None)
        self._withheld.pop(name, None)
        if withheld := next((step for step in steps if not self._may_make(step)), None):
            self._withheld[name] = withheld
        return [step for step in self._attempts.allowed(name, steps, now) if self._may_make(step)]

    async def _make_all(self, steps: list[Step], patience: int | None) -> bool:
        """Stops at a call that Consul does not answer, and is then False."""
        for start in range(0, len(steps), _WRITES_AT_ONCE):
            some = steps[start : start + _WRITES_AT_ONCE]
            if not all(await asyncio.gather(*map(partial(self._make, patience=patience), some))):
                return False
        return True

    async def _make(self, step: Step, patience: int | None) -> bool:
        if not (step.is_due(self._wanted.nodes.get(step.stand.name)) and self._may_make(step)):
            return True
        failure, has_answered = "", True
        try:
            async with timeout_without_lag(patience) if patience else nullcontext():
                await make(self._consul, step)
        except TimeoutError:
            return False
        except ConsulError as error:
            failure, has_answered = str(error), error.status != 0
        self.writes["failed" if failure else "made"] += 1
        self._attempts.note(step, failure, now := self._runtime.steady())
        if failure and now >= self._quiet_until:
            self._quiet_until = now + MINUTE
            log.warning(f"The bridge cannot {step.verb}", node=step.stand.name, id=step.key, cause=failure)
        return has_answered

    async def _watch(self, path: str) -> None:
        index = 0
        while True:
            try:
                # Whatever the new index is: after a restore it may be lower.
                index = (await self._consul.read(path, _MARKED, after=index, wait=_LONGEST_WAIT)).index or 1
            except ConsulError:
                index = 0
            self._sweep_is_due.set()
            await sleep(_REST if index else _REST_AFTER_FAILURE)

    async def _sweep(self) -> None:
        while True:
            await wait_and_clear(self._sweep_is_due, _LONGEST_WAIT)
            began = self._runtime.steady()
            try:
                names = dict.fromkeys(
                    [*await read_own_names(self._consul, self._cluster_ids), *self._wanted.nodes]
                )
            except ConsulError as error:
                self._note_unread("", str(error))
                self._unswept_since = self._unswept_since or began
                await sleep(_REST_AFTER_FAILURE)
                self._sweep_is_due.set()
                continue
            names |= dict.fromkeys(self._unequal)
            try:
                await require_real_consul(self._consul)
            except ConsulError as error:  # What it can see is still put right, but that may not be all.
                self._note_unread("", str(error))
                self._unswept_since = self._unswept_since or began
            else:
                self._note_unread("", "")
                if self._unswept_since is not None:
                    self._unequal = dict.fromkeys(names, self._unswept_since) | self._unequal
                    self._unswept_since = None
            self._swept.update(names)
            self._bell.ring()
            await self._bell.until(lambda: not self._swept, _LONGEST_WAIT)
            # So a busy Consul is swept for a quarter of the time at most.
            await sleep(min(max(3 * (self._runtime.steady() - began), _REST), _LONGEST_WAIT))

    def _note_unread(self, name: str, cause: str) -> None:
        before = self.trouble
        if cause:
            self._unread[name] = cause
        else:
            self._unread.pop(name, None)
        if cause and not before:
            log.warning("The bridge cannot read Consul, which shows what it was last told", cause=cause)
        elif before and not self.trouble:
            log.info("The bridge reads Consul again")
