"""Consul's face of the catalog as any agent has it at hand, for DNS and for stale reads.

A server reads its own catalog. A node follows each name that it has been asked for, so that it can go on
answering while no server can be reached.
"""

import asyncio
from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from typing import cast

from muster.host.runtime import Alarm, Runtime, timeout_without_lag
from muster.model.access import OwnAgent
from muster.model.entry import Entry, Place
from muster.model.query import (
    AddressQuery,
    Answer,
    ConsulNamesQuery,
    DirectoryQuery,
    EntriesQuery,
    HostPage,
    HostQuery,
    HostsQuery,
    ServiceName,
    ServicePage,
)
from muster.node.node import LocalNode
from muster.rpc.calls import CallError
from muster.server.server import Server
from muster.state.answers import answer
from muster.text.duration import SECOND

MAX_FOLLOWED = 2_000
_AGENT = OwnAgent()
_FIRST_ANSWER_WAIT = 4 * SECOND  # A resolver usually waits for five.
_QUIET = 2 * SECOND  # Heartbeats are answered every second.


class Directory(ABC):
    """Its reads raise CallError if the agent has no answer, and nobody to ask."""

    @property
    @abstractmethod
    def version(self) -> int:
        """While this stays the same, so does every answer that has been given."""

    @property
    @abstractmethod
    def age(self) -> int:
        """For how many nanoseconds answers have been only the last known ones. 0 while they are current."""

    @abstractmethod
    async def entries(self, name: str) -> tuple[Entry, ...]:
        """A name that does not exist costs nothing to ask for. The same object, for as long as it holds."""

    @abstractmethod
    async def wait(self, name: str, is_ready: Callable[[ServicePage], bool], timeout_ns: int) -> None: ...

    @abstractmethod
    def remember(self, name: str) -> None:
        """It has been served by other means, and should be at hand in an outage."""

    @abstractmethod
    async def _ask(self, query: DirectoryQuery) -> Answer: ...

    async def service(self, name: str) -> ServicePage:
        return cast(ServicePage, (await self._ask(EntriesQuery(name.lower())))[0])

    async def places(self) -> tuple[Place, ...]:
        return cast(tuple[Place, ...], await self._ask(HostsQuery()))

    async def host(self, name: str) -> HostPage | None:
        return cast(HostPage | None, next(iter(await self._ask(HostQuery(name.lower()))), None))

    async def at_address(self, address: str) -> tuple[Entry, ...]:
        """Only the entries whose address is not their node's."""
        return cast(tuple[Entry, ...], await self._ask(AddressQuery(address)))


class ServerDirectory(Directory):
    def __init__(self, server: Server) -> None:
        self._server = server

    @property
    def version(self) -> int:
        return self._server.state.index

    @property
    def age(self) -> int:
        return self._server.age

    async def entries(self, name: str) -> tuple[Entry, ...]:
        self._require_state()
        return self._server.catalog.consul.service(name).entries

    async def wait(self, name: str, is_ready: Callable[[ServicePage], bool], timeout_ns: int) -> None:
        consul = self._server.catalog.consul
        await self._server.wait([name.lower()], lambda: is_ready(consul.service(name)), timeout_ns)

    def remember(self, name: str) -> None:
        """A server has every name at hand."""

    async def _ask(self, query: DirectoryQuery) -> Answer:
        self._require_state()
        return answer(self._server.state, self._server.catalog, "", query)

    def _require_state(self) -> None:
        if not self._server.replica.has_cluster:
            raise CallError(503, f"This server has no state yet: {self._server.stale_reason}")


class NodeDirectory(Directory):
    def __init__(self, node: LocalNode, runtime: Runtime) -> None:
        self._node, self._feed, self._runtime = node, node.feed, runtime
        self._followed: OrderedDict[DirectoryQuery, Alarm] = OrderedDict()  # Least recently asked first.
        self._version = 0
        self._names: tuple[Answer, frozenset[str]] = ((), frozenset())

    @property
    def version(self) -> int:
        return self._version

    @property
    def age(self) -> int:
        quiet = self._runtime.steady() - self._node.last_contact
        return 0 if self._node.is_connected and quiet < _QUIET else max(quiet, 1)

    async def entries(self, name: str) -> tuple[Entry, ...]:
        name = name.lower()
        if self._feed.answer((_AGENT, EntriesQuery(name))) is None:
            listed = await self._ask(ConsulNamesQuery())
            if listed is not self._names[0]:
                self._names = (listed, frozenset(cast(ServiceName, each).name.lower() for each in listed))
            if name not in self._names[1]:
                return ()
        return (await self.service(name)).entries

    async def wait(self, name: str, is_ready: Callable[[ServicePage], bool], timeout_ns: int) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout_ns / SECOND):
                while not is_ready(await self.service(name)):
                    await self._follow(EntriesQuery(name.lower())).wait()

    def remember(self, name: str) -> None:
        self._follow(EntriesQuery(name.lower()))

    async def _ask(self, query: DirectoryQuery) -> Answer:
        if (known := self._feed.answer((_AGENT, query))) is not None:
            self._follow(query)
            return known
        with suppress(TimeoutError):
            async with timeout_without_lag(_FIRST_ANSWER_WAIT):
                while self._node.is_connected:
                    await self._follow(query).wait()
                    if (known := self._feed.answer((_AGENT, query))) is not None:
                        return known
        raise CallError(503, "No path to a server, and this agent has not been asked for that before")

    def _follow(self, query: DirectoryQuery) -> Alarm:
        if query in self._followed:
            self._followed.move_to_end(query)
            return self._followed[query]
        bell = self._followed[query] = Alarm(self._advance)
        self._feed.add_reader((_AGENT, query), bell)
        # In an outage, what has been served is all that there is.
        while len(self._followed) > MAX_FOLLOWED and self._node.is_connected:
            oldest, its_bell = self._followed.popitem(last=False)
            self._feed.remove_reader((_AGENT, oldest), its_bell)
            its_bell.set()
        return bell

    def _advance(self) -> None:
        self._version += 1
