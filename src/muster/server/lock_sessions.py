"""Ends Consul's sessions when their time runs out, or their node or checks fail."""

import asyncio
from collections.abc import Sequence
from functools import partial

import structlog

from muster.control.liveness import TICK
from muster.control.lock_sessions import collect_lock_delays, end_sessions, unhealthy_sessions
from muster.control.session_clock import SessionClock
from muster.host.runtime import Runtime, sleep
from muster.model.allocation import Allocation
from muster.model.host import Host
from muster.model.lock_session import LockSession
from muster.model.node import Node
from muster.model.outside import OutsideCheck
from muster.server.committer import Commit, Committer
from muster.state.changes import Changes, Record
from muster.text.duration import MINUTE

_ENDED_PER_TICK = 1000

log = structlog.get_logger()


class LockSessions:
    def __init__(self, committer: Committer, runtime: Runtime) -> None:
        self._committer = committer
        self._runtime = runtime
        self._clock = SessionClock()
        self._unexamined: set[str] = set()  # Hosts whose sessions may have lost what they depend on.
        committer.on_decided.append(self._note_hosts)
        committer.on_committed.append(self._keep_time)

    def renew(self, session_id: str) -> LockSession | None:
        """Stores nothing. A session whose end is being written is past saving."""
        session = self._committer.committed.lock_sessions.get(session_id)
        if session is None or session_id not in self._committer.working.lock_sessions:
            return None
        self._clock.restart(session)
        return session

    async def run(self) -> None:
        committer = self._committer
        for session in committer.committed.lock_sessions:
            self._clock.restart(session)
            self._unexamined.add(session.host)
        collected_at = self._runtime.steady()
        while True:
            start = self._runtime.steady()
            await sleep(TICK)
            now, store_works = self._runtime.steady(), not committer.failure
            overdue = self._clock.tick(now - start, store_works=store_works)
            if ids := [each for each in overdue if each in committer.working.lock_sessions][:_ENDED_PER_TICK]:
                log.info("Sessions were not renewed in time", count=len(ids), first=ids[0])
                committer.propose(partial(end_sessions, ids=ids))
            if store_works:
                self._examine()
            if store_works and committer.working.lock_delays and now - collected_at > MINUTE:
                collected_at = now
                committer.propose(collect_lock_delays)

    def _keep_time(self, committed: Sequence[Changes]) -> None:
        for changes in committed:
            for session in changes.written(LockSession):
                self._clock.restart(session)
            for record in changes.delete:
                if isinstance(record, LockSession):
                    self._clock.forget(record.id)

    def _note_hosts(self, changes: Changes) -> None:
        sessions = self._committer.working.lock_sessions
        hosts = map(self._host_of, (*changes.put, *changes.delete)) if sessions else ()
        if affected := {each for each in hosts if sessions.by("host", each)}:
            self._unexamined |= affected
            # Not at once: the decision that is being told of has yet to take its place in the write.
            asyncio.get_running_loop().call_soon(self._examine)

    def _host_of(self, record: Record) -> str:
        match record:
            case Host():
                return record.key
            case OutsideCheck():
                return record.host
            case Node() | Allocation():
                agent_id = record.key if isinstance(record, Node) else record.node_id
                host = self._committer.working.host_of_agent(agent_id)
                return host.key if host else ""
        return ""

    def _examine(self) -> None:
        hosts, self._unexamined = self._unexamined, set()

        def retry_if_dropped(done: asyncio.Future[Commit]) -> None:
            if done.exception():
                self._unexamined |= hosts

        state = self._committer.working
        if ids := [each for host in sorted(hosts) for each in unhealthy_sessions(state, host)]:
            log.info("Sessions lost their node or a check", count=len(ids), first=ids[0])
            self._committer.propose(partial(end_sessions, ids=ids)).add_done_callback(retry_if_dropped)
