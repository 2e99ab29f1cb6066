"""The server role."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial

from muster.control.cluster import found_cluster, name_consul_datacenter
from muster.control.deployments import DEPLOYMENTS
from muster.control.disconnection import AWAITED_NODES, restart_waits
from muster.control.drains import DRAINS
from muster.control.periodic import LAUNCHES
from muster.host.runtime import Runtime
from muster.model.moment import Moment
from muster.rpc.calls import CallError, Handler, Replies
from muster.rpc.requests import NodeRequest
from muster.rpc.transport import Connection
from muster.server.agents import Agents
from muster.server.attendant import Attendant
from muster.server.broker import Broker
from muster.server.collector import Collector
from muster.server.committer import Commit, Committer, Decision
from muster.server.event_log import EventLog
from muster.server.fleet import Fleet
from muster.server.lock_sessions import LockSessions
from muster.server.lookout import Senses
from muster.server.settings import ServerSettings
from muster.server.watchers import Topic, Watchers
from muster.state.catalog_index import CatalogIndex
from muster.state.state import State
from muster.store.store import Store


class Server:
    def __init__(self, settings: ServerSettings, store: Store, runtime: Runtime, senses: Senses) -> None:
        self.settings = settings
        self._runtime = runtime
        self._committer = Committer(store, runtime)
        self._broker = Broker(self._committer, runtime)
        self._collector = Collector(self._committer, runtime, settings.retention)
        self.agents = Agents(self._committer)
        self._fleet = Fleet(self._committer, self.agents, runtime, settings, senses)
        self.lock_sessions = LockSessions(self._committer, runtime)
        self._watchers = Watchers()
        self._committer.on_committed.append(self._watchers.notice)
        self.events = EventLog(self._committer, runtime)

    async def start(self, tasks: asyncio.TaskGroup) -> None:
        """Load the state, and leave the server's loops running in `tasks`. Raises StoreError."""
        await self._committer.load()
        tasks.create_task(self._committer.run())
        await self.submit(found_cluster)
        await self.submit(partial(name_consul_datacenter, name=self.settings.consul_datacenter))
        await self.submit(restart_waits)  # Before the scheduler can find that one is over.
        await self._fleet.start(tasks)
        tasks.create_task(self._broker.run())
        tasks.create_task(self.lock_sessions.run())
        tasks.create_task(self._collector.run())
        for agenda in (DEPLOYMENTS, DRAINS, LAUNCHES, AWAITED_NODES):
            tasks.create_task(Attendant(agenda, self._committer, self._runtime).run())

    @property
    def state(self) -> State:
        """Only what is durable. It does not change between two awaits."""
        return self._committer.committed

    @property
    def catalog(self) -> CatalogIndex:
        return self._committer.catalog

    @property
    def stale_reason(self) -> str:
        """Why answers are only the last known ones, or "" while they are current."""
        return self._committer.failure

    @property
    def stale_since(self) -> int:
        return self._committer.failed_at

    def version(self) -> int | None:
        """Changes with every commit. None while answers are stale, as they then say for how long."""
        return None if self._committer.failure else self._committer.committed.index

    @property
    def working_state(self) -> State:
        """What the next decision would see, for a dry run. It is ahead of what is durable."""
        return self._committer.working

    def moment(self) -> Moment:
        """For a dry run."""
        return self._committer.moment()

    async def submit(self, decide: Decision) -> Commit:
        """Returns once the changes are durable and shown. Raises RefusedError or StoreError."""
        return await self._committer.propose(decide)

    async def wait(self, topics: Sequence[Topic], is_ready: Callable[[], bool], timeout_ns: int) -> None:
        await self._watchers.wait(topics, is_ready, timeout_ns)

    async def serve_node(self, connection: Connection, handler: Handler) -> None:
        """`handler` answers the requests that the node forwards."""
        await self._fleet.serve(connection, handler)

    def call_node(self, node_id: str, request: NodeRequest) -> Replies:
        """Raises CallError, here or while the replies are read."""
        session = self._fleet.sessions.get(node_id)
        if session is None:
            node = self.state.nodes.get(node_id)
            raise CallError(
                503, f'No path to node: "{node.profile.name if node else node_id}" is not connected'
            )
        return session.calls.call(request)

    async def collect_garbage(self, *, force: bool) -> None:
        await self._collector.collect(force=force)
