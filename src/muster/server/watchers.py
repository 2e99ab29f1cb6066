"""Parks blocking queries, and wakes only those whose topic a commit touched."""

import asyncio
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence

from msgspec import Struct

from muster.model.cluster import Cluster
from muster.model.instance import ConsulMark, ServiceMark
from muster.model.key_value import KeyValue
from muster.model.lock_session import LockSession
from muster.state.changes import Changes
from muster.text.duration import SECOND

Topic = Hashable
"""A record type, for any change to its table; a mark's key, for a change to that service; or one of these."""


class OneKey(Struct, frozen=True):
    key: str


class KeysUnder(Struct, frozen=True):
    prefix: str


class OneSession(Struct, frozen=True):
    id: str


class SessionsOn(Struct, frozen=True):
    host: str


class Watchers:
    def __init__(self) -> None:
        self._parked: dict[Topic, dict[asyncio.Future[None], Callable[[], bool]]] = {}
        # So a write looks up its key's prefixes of these lengths, and never goes through the queries.
        self._prefix_lengths = Counter[int]()

    async def wait(self, topics: Sequence[Topic], is_ready: Callable[[], bool], timeout_ns: int) -> None:
        """Return once `is_ready()` holds, or the time is up. It runs inside a commit: keep it quick."""
        if is_ready():
            return
        loop = asyncio.get_running_loop()
        woken: asyncio.Future[None] = loop.create_future()
        timer = loop.call_later(timeout_ns / SECOND, _wake, woken)
        for topic in topics:
            self._parked.setdefault(topic, {})[woken] = is_ready
        lengths = [len(topic.prefix) for topic in topics if isinstance(topic, KeysUnder)]
        self._prefix_lengths.update(lengths)
        try:
            await woken
        finally:
            timer.cancel()
            for length in lengths:
                self._prefix_lengths[length] -= 1
                if not self._prefix_lengths[length]:
                    del self._prefix_lengths[length]
            for topic in set(topics):
                del self._parked[topic][woken]
                if not self._parked[topic]:
                    del self._parked[topic]

    def notice(self, committed: Sequence[Changes]) -> None:
        topics: dict[Topic, None] = {}
        for changes in committed:
            for record in (*changes.put, *changes.delete):
                topics[type(record)] = None
                if isinstance(record, ServiceMark | ConsulMark):
                    topics[record.key] = None
                elif isinstance(record, Cluster):  # It has the floors of all indexes.
                    topics.update(dict.fromkeys(self._parked))
                elif isinstance(record, KeyValue):
                    topics.update(dict.fromkeys(self._topics_of_key(record.key)))
                elif isinstance(record, LockSession):
                    topics[OneSession(record.id)] = topics[SessionsOn(record.host)] = None
        for topic in topics:
            for woken, is_ready in self._parked.get(topic, {}).items():
                try:
                    if not woken.done() and is_ready():
                        woken.set_result(None)
                except Exception as error:  # It is that reader's failure, and not the commit's.
                    woken.set_exception(error)

    def wake_all(self) -> None:
        for parked in self._parked.values():
            for woken in parked:
                _wake(woken)

    def _topics_of_key(self, key: str) -> Iterator[Topic]:
        prefixes = (KeysUnder(key[:length]) for length in self._prefix_lengths if length <= len(key))
        return (topic for topic in (OneKey(key), *prefixes) if topic in self._parked)


def _wake(woken: asyncio.Future[None]) -> None:
    if not woken.done():
        woken.set_result(None)
