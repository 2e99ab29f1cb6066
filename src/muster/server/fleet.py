"""The nodes' connections: who is let in, who is told what, and who has gone silent."""

import asyncio
from collections.abc import Sequence
from functools import partial

import structlog

from muster.control.liveness import TICK, Liveness
from muster.control.nodes import StaleIncarnationError, admit_node, mark_down
from muster.control.refusal import RefusedError
from muster.host.runtime import Runtime, sleep
from muster.model.allocation import Allocation
from muster.rpc.calls import Handler, calls_over
from muster.rpc.link import Link
from muster.rpc.messages import Hello, Refusal, Watched
from muster.rpc.transport import Connection, LinkError
from muster.server.agents import Agents
from muster.server.answering import Sized
from muster.server.committer import Committer
from muster.server.session import Session
from muster.server.settings import ServerSettings
from muster.state.answers import triggers_in
from muster.state.changes import Changes
from muster.store.store import StoreError
from muster.text.duration import SECOND

log = structlog.get_logger()


class Fleet:
    def __init__(
        self, committer: Committer, agents: Agents, runtime: Runtime, settings: ServerSettings
    ) -> None:
        self._committer = committer
        self._agents = agents
        self._runtime = runtime
        self._settings = settings
        self._liveness = Liveness(settings.min_heartbeat_ttl + settings.heartbeat_grace)
        self.sessions: dict[str, Session] = {}
        committer.on_committed.append(self._push)

    async def serve(self, connection: Connection, handler: Handler) -> None:
        """Returns when the connection is over."""
        link = Link(connection)
        async with asyncio.timeout(self._settings.handshake_timeout / SECOND or None):
            hello = await link.receive()
        if not isinstance(hello, Hello):
            raise LinkError(f"{link.peer} did not say who it is")
        try:
            await self._admit(hello)
        except (RefusedError, StoreError) as error:
            known = error.incarnation if isinstance(error, StaleIncarnationError) else 0
            link.send(Refusal(reason=str(error), known_incarnation=known))
            raise LinkError(str(error)) from None
        async with calls_over(link, handler) as calls:
            session = Session(hello.profile.id, link, calls, self._committer, self._agents)
            await self._converse(session, hello.profile.name)

    async def watch_heartbeats(self) -> None:
        for node in self._committer.working.nodes:
            if node.status == "ready":
                self._liveness.expect(node.key)
        while True:
            start = self._runtime.steady()
            await sleep(TICK)
            elapsed = self._runtime.steady() - start
            for node_id in self._liveness.tick(elapsed, store_works=not self._committer.failure):
                self._give_up(node_id)

    async def _admit(self, hello: Hello) -> None:
        state, profile = self._committer.committed, hello.profile
        who = f'node "{profile.name}"'
        if hello.cluster_id not in ("", state.cluster.id):
            raise RefusedError(f"{who} is of cluster {hello.cluster_id}, not {state.cluster.id}")
        if profile.region != self._settings.region:
            raise RefusedError(
                f'{who} is in region "{profile.region}", and this is "{self._settings.region}"'
            )
        if hello.agent.profile.id != profile.id:
            raise RefusedError(f"{who} reports as another agent")
        if hello.position > (state.cluster.epoch, state.index):
            raise RefusedError(f"{who} has seen a later state than this server has")
        admitted = self._committer.propose(
            partial(
                admit_node,
                profile=profile,
                secret=hello.secret,
                incarnation=hello.incarnation,
                reports=hello.reports,
                connected=self.sessions,
            )
        )
        self._agents.accept(hello.agent, is_first=True)  # It shares the write.
        self._liveness.heard(profile.id)
        await admitted
        self._liveness.heard(profile.id)
        if self._committer.working.nodes[profile.id].status == "down":
            raise RefusedError("its heartbeat ran out while it was being admitted")

    async def _converse(self, session: Session, name: str) -> None:
        node_id = session.node_id
        if former := self.sessions.get(node_id):
            former.link.close()
        self.sessions[node_id] = session
        log.info("A node connected", node=name, id=node_id)
        try:
            session.welcome(heartbeat_interval=min(SECOND, self._settings.min_heartbeat_ttl // 2))
            with self._agents.telling(node_id, session.link.send):
                while self.sessions.get(node_id) is session:
                    self._liveness.heard(node_id)
                    session.handle(await session.link.receive())
        except LinkError as error:
            log.info("A node disconnected", node=name, cause=str(error))
        finally:
            if self.sessions.get(node_id) is session:
                del self.sessions[node_id]

    def _give_up(self, node_id: str) -> None:
        """Its connection goes too, so that it comes back with its complete set."""
        if session := self.sessions.pop(node_id, None):
            session.link.close()
        if (node := self._committer.committed.nodes.get(node_id)) is None or node.status == "down":
            self._liveness.forget(node_id)  # Not sooner: a write that fails is tried at the next tick.
        else:
            log.warning("A node missed its heartbeat and is down", node=node.profile.name, id=node_id)
            self._committer.propose(partial(mark_down, node_id=node_id))

    def _push(self, committed: Sequence[Changes]) -> None:
        allocations: dict[str, dict[str, None]] = {}
        for changes in committed:
            for record in (*changes.put, *changes.delete):
                if isinstance(record, Allocation):
                    allocations.setdefault(record.node_id, {})[record.key] = None
        for node_id, allocation_ids in allocations.items():
            if session := self.sessions.get(node_id):
                session.push_assignments(allocation_ids)
        triggers = triggers_in(committed, self._committer.committed.index)
        worked_out: dict[Watched, Sized] = {}  # Once, for all the nodes that follow it.
        for session in self.sessions.values():
            session.answers.push(triggers, worked_out)
