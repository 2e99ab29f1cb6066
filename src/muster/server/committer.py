"""The one writer. Changes are batched, made durable, and only then acknowledged or shown."""

import asyncio
from collections.abc import Callable, Sequence
from typing import NamedTuple

import structlog
from msgspec import Struct

from muster.host.runtime import Runtime, wait_and_clear
from muster.model.moment import Moment
from muster.server.records import from_rows, to_rows
from muster.state.catalog_index import CatalogIndex
from muster.state.changes import Changes, Record
from muster.state.state import State
from muster.store.store import Store, StoreError
from muster.text.duration import SECOND

Decision = Callable[[State, Moment], Changes]

log = structlog.get_logger()


class Commit(Struct, frozen=True):
    index: int
    changes: Changes


class _Proposal(NamedTuple):
    commit: Commit
    done: asyncio.Future[Commit]


class Committer:
    """Keeps the state twice, with the records shared.

    Decisions build on `working`, which runs ahead of the store so that they need not wait for the disk.
    Readers see only `committed` and its catalog.
    """

    def __init__(self, store: Store, runtime: Runtime) -> None:
        self._store = store
        self._runtime = runtime
        self._proposals: list[_Proposal] = []
        self._wake = asyncio.Event()
        self.working = State()
        self.committed = State(is_scheduled_on=False)
        self.catalog = CatalogIndex(self.committed)
        self.failure = ""  # Why the store takes no writes, while it takes none.
        self.failed_at = 0  # Since when, by the steady clock.
        self.works_since = runtime.wall()  # Since when it has taken writes, by the wall clock.
        self.on_decided: list[Callable[[Changes], None]] = []
        self.on_committed: list[Callable[[Sequence[Changes]], None]] = []

    async def load(self) -> None:
        index, rows = await self._store.load()
        stored = from_rows(self.committed, rows)
        for state in (self.working, self.committed):
            state.apply(stored, index)
            for table in state.tables.values():
                table.index = max(index, 1)  # A table that was emptied must not show an older index.
        self.catalog = CatalogIndex(self.committed)
        self.works_since = self._runtime.wall()

    def moment(self) -> Moment:
        now = self._runtime.wall()
        works_since = now if self.failure else self.works_since
        return Moment(
            index=self.working.index + 1, time=now, random=self._runtime.random, works_since=works_since
        )

    def propose(self, decide: Decision) -> asyncio.Future[Commit]:
        """Decide now. The future is done once this and every earlier decision is durable and shown.

        A refusal is raised here. The future fails with StoreError if the changes were dropped.
        """
        moment = self.moment()
        changes = decide(self.working, moment)
        if changes:
            self.working.apply(changes, moment.index)
            # Told before the writer wakes, so that what they decide in turn shares the write.
            for listener in self.on_decided:
                listener(changes)
        done: asyncio.Future[Commit] = asyncio.get_running_loop().create_future()
        self._proposals.append(_Proposal(Commit(self.working.index, changes), done))
        self._wake.set()
        return done

    async def run(self) -> None:
        while True:
            await wait_and_clear(self._wake, SECOND if self.failure else None)
            batch, self._proposals = self._proposals, []
            commits = [proposal.commit for proposal in batch if proposal.commit.changes]
            if self.failure and not commits:
                self.working.index += 1  # An empty write finds out whether the store is back.
                commits = [Commit(self.working.index, Changes())]
            try:
                if commits:
                    await self._write(commits)
            except StoreError as error:
                # Later decisions were built on these, so they go too.
                self._drop([*batch, *self._proposals], error)
                self._proposals = []
                continue
            for proposal in batch:
                if not proposal.done.cancelled():
                    proposal.done.set_result(proposal.commit)

    async def _write(self, commits: list[Commit]) -> None:
        index = self.working.index
        update = self.catalog.prepare(self.working, (commit.changes for commit in commits))
        commits.append(Commit(index, Changes(update.marks)))
        changes = [commit.changes for commit in commits]
        self.working.apply(changes[-1], index)
        try:
            await self._store.write(index, to_rows(self.working, changes))
        except StoreError:
            self._undo(changes[-1])
            raise
        for commit in commits:
            self.committed.apply(commit.changes, commit.index)
        self.catalog.apply(update)
        if self.failure:
            log.info("The store takes writes again")
            self.failure, self.works_since = "", self._runtime.wall()
        for listener in self.on_committed:
            listener(changes)

    def _drop(self, proposals: list[_Proposal], error: StoreError) -> None:
        if not self.failure:
            log.error("The store takes no writes; answers are the last known ones", cause=str(error))
            self.failed_at = self._runtime.steady()
        self.failure = str(error)
        for proposal in proposals:
            self._undo(proposal.commit.changes)
            if not proposal.done.cancelled():
                proposal.done.set_exception(error)
                proposal.done.exception()  # Logged above, so a proposer need not look.

    def _undo(self, changes: Changes) -> None:
        restored: list[Record] = []
        removed: list[Record] = []
        for record in (*changes.put, *changes.delete):
            table = self.committed.tables[type(record)]
            if (kept := table.get(table.key_of(record))) is None:
                removed.append(record)
            else:
                restored.append(kept)
        self.working.apply(Changes(restored, removed), self.working.index)
