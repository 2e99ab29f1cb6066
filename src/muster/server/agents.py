"""The server's side of the agents' reports, whether they come over a connection or from this process."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from muster.control.agents import accept_agent_report
from muster.model.outside import AgentNews, AgentReport, Tombstone
from muster.server.committer import Commit, Committer
from muster.state.changes import Changes

Listener = Callable[[AgentNews], None]


class Agents:
    def __init__(self, committer: Committer, *, is_shared: bool = False) -> None:
        self._committer, self._is_shared = committer, is_shared
        self._of_servers: dict[str, AgentReport] = {}  # The latest of each that is no node, by name.
        self._latest: dict[str, tuple[int, int]] = {}  # By agent: the order of the latest report.
        self._shown: dict[str, int] = {}  # The sequence of the latest one that is durable.
        self._listeners: dict[str, Listener] = {}
        committer.on_committed.append(self._tell_of_tombstones)

    @contextmanager
    def telling(self, agent_id: str, listener: Listener) -> Iterator[None]:
        self._listeners[agent_id] = listener
        try:
            self._tell(agent_id)
            yield
        finally:
            if self._listeners.get(agent_id) is listener:
                del self._listeners[agent_id]

    def accept(self, report: AgentReport, *, is_first: bool = False, may_displace: bool = True) -> None:
        """After the first of a connection, a report that is late changes nothing."""
        agent_id, order = report.profile.id, (report.incarnation, report.sequence)
        if is_first:
            self._shown[agent_id] = 0
        elif order < self._latest.get(agent_id, order):
            return
        self._latest[agent_id] = order
        if not report.profile.is_node:
            self._of_servers[report.profile.name] = report

        def acknowledge(done: asyncio.Future[Commit]) -> None:
            if done.exception() is None and self._latest[agent_id][0] == report.incarnation:
                self._shown[agent_id] = report.sequence
                self._tell(agent_id)

        decide = partial(
            accept_agent_report, report=report, is_shared=self._is_shared, may_displace=may_displace
        )
        self._committer.propose(decide).add_done_callback(acknowledge)

    def reinstate(self, server_name: str) -> None:
        """A server that was removed while it was frozen keeps its connection, and has no cause to report."""
        if report := self._of_servers.get(server_name):
            agent_id = report.profile.id
            if agent_id in self._listeners and not self._committer.working.host_of_agent(agent_id):
                self.accept(report)

    def _tell_of_tombstones(self, committed: Sequence[Changes]) -> None:
        for agent_id in sorted(
            {each.agent_id for changes in committed for each in changes.written(Tombstone)}
        ):
            self._tell(agent_id)

    def _tell(self, agent_id: str) -> None:
        state, listener = self._committer.committed, self._listeners.get(agent_id)
        if listener and (host := state.host_of_agent(agent_id)):
            listener(
                AgentNews(
                    host_name=host.name,
                    datacenter=state.cluster.consul_datacenter,
                    sequence=self._shown.get(agent_id, 0),
                    tombstones=[each.serial for each in state.tombstones.by("agent", agent_id)],
                )
            )
