"""The nodes' connections, from the welcome until they end or the node is given up."""

import asyncio
from functools import partial

import structlog

from muster.control.liveness import TICK, Liveness
from muster.control.nodes import mark_down
from muster.control.refusal import RefusedError
from muster.host.runtime import Runtime, in_slices, sleep
from muster.rpc.calls import Handler, calls_over
from muster.rpc.link import Link
from muster.rpc.messages import Hello, Servers
from muster.rpc.transport import Certified, LinkError
from muster.server.admission import ADMITTED_AT_ONCE, Admission
from muster.server.agents import Agents
from muster.server.answering import Answering
from muster.server.authority import Authority
from muster.server.ca_keeper import CaKeeper
from muster.server.committer import Committer
from muster.server.disclosure import Disclosure
from muster.server.disk_relay import DiskRelay
from muster.server.herald import Herald
from muster.server.intake import Intake
from muster.server.lookout import ALLOCATIONS_PER_COMMIT, Lookout, Senses
from muster.server.session import Session
from muster.server.settings import ServerSettings
from muster.server.sluice import Sluice
from muster.store.council import Council, Tenure
from muster.text.duration import SECOND

log = structlog.get_logger()


class Fleet:
    def __init__(
        self,
        committer: Committer,
        agents: Agents,
        runtime: Runtime,
        settings: ServerSettings,
        senses: Senses,
        council: Council,
        tenure: Tenure,
        authority: Authority,
        ca_keeper: CaKeeper,
    ) -> None:
        self._ca_keeper = ca_keeper
        self._committer = committer
        self._agents = agents
        self._authority = authority
        self._runtime = runtime
        self._council, self._tenure = council, tenure
        self._servers = self._living_servers()
        self._liveness = Liveness(settings.min_heartbeat_ttl + settings.heartbeat_grace)
        self._lookout = Lookout(committer, self._liveness, senses)
        self._heartbeat_interval = min(SECOND, settings.min_heartbeat_ttl // 2)
        self._intake, self._sluice = Intake(committer), Sluice()
        self.sessions: dict[str, Session] = {}
        self._disks = DiskRelay(committer.committed, self.sessions)
        self.admission = Admission(
            committer, agents, runtime, settings, council, self._liveness, self.sessions
        )
        self._herald = Herald(committer, self.sessions)

    @property
    def expected_heartbeats(self) -> int:
        return len(self._liveness)

    async def serve(self, link: Link, hello: Hello, certified: Certified, handler: Handler) -> None:
        """Returns when the connection is over."""
        agent = await self.admission.let_in(link, hello, certified)
        handler = self._disks.before(handler, hello.profile.id)
        async with calls_over(link, handler, f'node "{agent.name}"') as calls:
            node_id, committer = hello.profile.id, self._committer
            disclosure = Disclosure(committer, self._authority, self._ca_keeper, self._runtime, node_id)
            answers = Answering(link, committer, disclosure, self._herald.audience)
            session = Session(
                agent, link, calls, committer, self._agents, self._intake, self._tenure, answers
            )
            await self._converse(session, agent.name)

    async def start(self, tasks: asyncio.TaskGroup) -> None:
        """Once the state is loaded. Raises StoreError."""
        await self._lookout.start(tasks)
        state = self._committer.working
        for node in state.nodes:
            if node.status == "ready":
                self._liveness.expect(node.key, was_silent=node.key in state.silences)
        tasks.create_task(self._watch_heartbeats())

    async def release(self) -> None:
        """A restore has been confirmed."""
        async for session in in_slices(self.sessions.values(), ADMITTED_AT_ONCE):
            if session.is_held:
                session.welcome(self._heartbeat_interval)

    def tell_of_servers(self) -> None:
        if (servers := self._living_servers()) != self._servers:
            self._servers = servers
            for session in self.sessions.values():
                session.link.send(servers)

    def _living_servers(self) -> Servers:
        return Servers(tuple(each.rpc_address for each in self._council.members))

    async def _watch_heartbeats(self) -> None:
        steady, giving_up = self._runtime.steady, None
        async with asyncio.TaskGroup() as tasks:
            while True:
                start = steady()
                await sleep(TICK)
                for node_id in self._sluice.waiting:  # Its heartbeats wait behind that message.
                    if node_id in self.sessions:
                        self._liveness.heard(node_id)
                store_works = not self._committer.failure
                overdue = self._liveness.tick(steady() - start, store_works=store_works)
                if overdue and (giving_up is None or giving_up.done()):
                    giving_up = tasks.create_task(self._give_up(overdue))
                if store_works:
                    self._lookout.tick()

    async def _converse(self, session: Session, name: str) -> None:
        node_id = session.node_id
        if former := self.sessions.get(node_id):
            former.link.close()
        self.sessions[node_id] = session
        session.link.admit = partial(self._sluice.admit, node_id)
        self._liveness.connected(node_id)
        log.info("A node connected", node=name, id=node_id)
        try:
            session.welcome(self._heartbeat_interval)
            if self._council.is_shared:
                session.link.send(self._servers)
            with self._agents.telling(node_id, session.link.send):
                while self.sessions.get(node_id) is session:
                    self._liveness.heard(node_id)
                    message = await session.link.receive()
                    if self.sessions.get(node_id) is session:  # Its node may have come again meanwhile.
                        session.handle(message)
        except LinkError as error:
            log.info("A node disconnected", node=name, cause=str(error))
        except RefusedError as error:
            log.warning("A node was sent away", node=name, cause=str(error))
        finally:
            session.answers.close()
            if self.sessions.get(node_id) is session:
                del self.sessions[node_id]
                self._liveness.dropped(node_id)

    async def _give_up(self, node_ids: list[str]) -> None:
        """A node's connection goes too, so that it comes back with its complete set."""
        state, weight = self._committer.committed, 0
        for node_id in filter(self._liveness.is_overdue, node_ids):
            if self.admission.is_queued(node_id):
                continue  # The server's own backlog does not count against it.
            if session := self.sessions.pop(node_id, None):
                session.link.close()
            if (node := state.nodes.get(node_id)) is None or node.status == "down":
                self._liveness.forget(node_id)  # Not sooner: a write that fails is tried at the next tick.
                continue
            done = self._committer.propose(partial(mark_down, node_id=node_id))
            log.warning("A node missed its heartbeat and is down", node=node.profile.name, id=node_id)
            weight += 1 + len(state.allocations.by("node", node_id))
            if weight > ALLOCATIONS_PER_COMMIT:
                weight = 0
                await asyncio.wait([done])
                if self._committer.failure:
                    return
