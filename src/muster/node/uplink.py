"""The node's one connection to a server."""

import asyncio
from collections.abc import Callable
from itertools import cycle
from typing import Protocol

import structlog
from msgspec.structs import replace

from muster.host.runtime import sleep
from muster.model.outside import AgentNews, AgentReport
from muster.node.allocations import Allocations
from muster.node.facilities import Facilities
from muster.node.journal import Identity
from muster.rpc.calls import Calls, Handler, calls_over
from muster.rpc.link import Link
from muster.rpc.messages import (
    Acknowledgement,
    Answers,
    Assignments,
    CallMessage,
    Heartbeat,
    Hello,
    MetaAcknowledgement,
    Refusal,
    Welcome,
)
from muster.rpc.transport import Dialer, LinkError
from muster.text.duration import MILLISECOND, SECOND

_FIRST_RETRY = 50 * MILLISECOND
_LONGEST_RETRY = SECOND
_WELCOME_TIMEOUT_SECONDS = 15
_SILENCE_LIMIT = 10 * SECOND

log = structlog.get_logger()


class Passenger(Protocol):
    """The agent's own reports, which share the node's connection."""

    def name(self, agent_id: str) -> None: ...

    def greet(self, incarnation: int) -> AgentReport: ...

    def connect(self, send: Callable[[AgentReport], None] | None) -> None: ...

    def take(self, news: AgentNews) -> None: ...


class Uplink:
    def __init__(
        self,
        identity: Identity,
        node: Facilities,
        allocations: Allocations,
        dial: Dialer,
        handler: Handler,
        passenger: Passenger,
    ) -> None:
        self._identity = identity
        self._node = node
        self._allocations = allocations
        self._dial = dial
        self._handler = handler
        self._passenger = passenger
        passenger.name(identity.id)
        self._silence = 0
        self.last_contact = node.runtime.steady()
        self.calls: Calls | None = None  # Set while it is connected.
        self.trouble = "it is starting"
        self.welcomed = asyncio.Event()

    async def run(self) -> None:
        servers, random = self._node.settings.servers, self._node.runtime.random
        retry = _FIRST_RETRY
        complaints: dict[str, str] = {}
        for address in cycle(servers):
            try:
                await self._connect(address)
            except LinkError as error:
                if not self.trouble:
                    retry, complaints = _FIRST_RETRY, {}
                self.trouble = str(error)
                if complaints.get(address) != self.trouble:
                    complaints[address] = self.trouble
                    log.warning("No server; tasks keep running", server=address, cause=self.trouble)
            await sleep(retry // 2 + random.randrange(retry // 2))
            retry = min(retry * 2, _LONGEST_RETRY)

    async def _connect(self, address: str) -> None:
        link = Link(await self._dial(address))
        outbox = self._node.outbox
        try:
            welcome = await self._greet(link)
            async with calls_over(link, self._handler) as calls:
                log.info("Connected to a server", server=address)
                outbox.link, outbox.cut_off_since, self.calls, self.trouble = link, None, calls, ""
                # Before anything is awaited: whoever can read through this node must read its own writes.
                self._passenger.connect(link.send)
                await self._take(welcome.assignments, is_complete=True)
                outbox.send_unacknowledged(only_overdue=False)
                self._node.metadata.send_unacknowledged()
                self._node.feed.announce()
                self.welcomed.set()
                heartbeats = self._node.tasks.create_task(self._beat(link, welcome.heartbeat_interval))
                try:
                    await self._listen(link, calls)
                finally:
                    heartbeats.cancel()
                    outbox.link = self.calls = None
                    outbox.cut_off_since = self.last_contact
        except LinkError:
            self._allocations.reconsider()  # A withdrawal need not wait for an answer that cannot come.
            raise
        finally:
            self._passenger.connect(None)
            link.close()

    async def _greet(self, link: Link) -> Welcome:
        identity, outbox = self._identity, self._node.outbox
        link.send(
            Hello(
                profile=self._node.profile,
                secret=identity.secret,
                incarnation=identity.incarnation,
                cluster_id=identity.cluster_id,
                position=identity.position,
                reports=outbox.complete_set(),
                agent=self._passenger.greet(identity.incarnation),
            )
        )
        try:
            async with asyncio.timeout(_WELCOME_TIMEOUT_SECONDS):
                answer = await link.receive()
        except TimeoutError:
            raise LinkError(f"{link.peer} did not answer") from None
        if isinstance(answer, Refusal):
            if answer.known_incarnation >= identity.incarnation:
                outbox.incarnation = answer.known_incarnation + 1
                self._remember(replace(identity, incarnation=outbox.incarnation))
            raise LinkError(f"refused: {answer.reason}")
        if not isinstance(answer, Welcome):
            raise LinkError(f"{link.peer} sent an unexpected {type(answer).__name__}")
        # The server checks both too. These are the node's tasks, so it does not rely on that.
        if identity.cluster_id not in ("", answer.cluster_id):
            raise LinkError(f"{link.peer} is of cluster {answer.cluster_id}, not {identity.cluster_id}")
        if answer.assignments.position < identity.position:
            raise LinkError(f"{link.peer} is behind what this node has already been told")
        self._remember(replace(identity, cluster_id=answer.cluster_id))
        return answer

    async def _listen(self, link: Link, calls: Calls) -> None:
        while True:
            self._silence = 0
            self.last_contact = self._node.runtime.steady()
            message = await link.receive()
            if isinstance(message, Assignments):
                await self._take(message, is_complete=False)
            elif isinstance(message, Acknowledgement):
                self._allocations.acknowledge(self._node.outbox.acknowledge(message.sequences))
            elif isinstance(message, MetaAcknowledgement):
                self._node.metadata.acknowledge(message.sequence)
            elif isinstance(message, Answers):
                self._node.feed.take(message.answers)
            elif isinstance(message, AgentNews):
                self._passenger.take(message)
            elif isinstance(message, CallMessage):
                calls.handle(message)
            elif not isinstance(message, Heartbeat):
                raise LinkError(f"{link.peer} sent an unexpected {type(message).__name__}")

    async def _beat(self, link: Link, interval: int) -> None:
        """Silence is counted in beats, so the node's own lag never counts against the server."""
        interval = max(interval, _FIRST_RETRY)
        while self._silence < _SILENCE_LIMIT:
            await sleep(interval)
            self._silence += interval
            link.send(Heartbeat())
            self._node.outbox.send_unacknowledged(only_overdue=True)
            self._node.metadata.send_unacknowledged()
        link.close()

    async def _take(self, news: Assignments, *, is_complete: bool) -> None:
        if news.position >= self._identity.position:
            self._remember(replace(self._identity, position=news.position))
            await self._allocations.take(news, is_complete=is_complete)

    def _remember(self, identity: Identity) -> None:
        if identity != self._identity:
            self._identity = identity
            self._node.journal.put_identity(identity)
