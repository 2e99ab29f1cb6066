"""Parks blocking queries, and wakes only those whose topic a commit touched."""

import asyncio
from collections.abc import Callable, Hashable, Sequence

from muster.model.instance import ConsulMark, ServiceMark
from muster.state.changes import Changes
from muster.text.duration import SECOND

Topic = Hashable
"""A record type, for any change to its table, or a mark's key, for a change to that service."""


class Watchers:
    def __init__(self) -> None:
        self._parked: dict[Topic, dict[asyncio.Future[None], Callable[[], bool]]] = {}

    async def wait(self, topics: Sequence[Topic], is_ready: Callable[[], bool], timeout_ns: int) -> None:
        """Return once `is_ready()` holds, or the time is up. It runs inside a commit: keep it quick."""
        if is_ready():
            return
        loop = asyncio.get_running_loop()
        woken: asyncio.Future[None] = loop.create_future()
        timer = loop.call_later(timeout_ns / SECOND, _wake, woken)
        for topic in topics:
            self._parked.setdefault(topic, {})[woken] = is_ready
        try:
            await woken
        finally:
            timer.cancel()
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
        for topic in topics:
            for woken, is_ready in self._parked.get(topic, {}).items():
                try:
                    if not woken.done() and is_ready():
                        woken.set_result(None)
                except Exception as error:  # It is that reader's failure, and not the commit's.
                    woken.set_exception(error)


def _wake(woken: asyncio.Future[None]) -> None:
    if not woken.done():
        woken.set_result(None)
