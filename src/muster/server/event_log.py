"""The recent events, in one buffer that all readers share. A reader is only a position in it."""

import asyncio
from bisect import bisect_left
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from operator import attrgetter
from typing import NamedTuple

from muster.host.runtime import Runtime
from muster.server.event_catch_up import changed_since, may_have_missed
from muster.server.event_recorder import EventRecorder
from muster.server.replica import Replica
from muster.state.changes import Changes
from muster.text.duration import MICROSECOND, MINUTE, SECOND
from muster.wire.event import TYPICAL_EVENT_BYTES, Event, loss_event
from muster.wire.event_topics import Interest

BUFFERED_EVENTS = 20_000  # A job or a service counts by its size.
RECORDING_AFTER_LAST_READ = 5 * MINUTE
BACKLOG_INDEXES = 100  # For a reader that names no index.
FROM_NOW_ON = 2**31 - 1  # Nomad's clients skip the backlog with a huge index.

# Finding what changed in a service takes about a microsecond for each instance. After a large one,
# writes pile up and are recorded together, so that this takes a twentieth of the time at most.
LARGE_SERVICE = 500
_PAUSE_PER_INSTANCE = 20 * MICROSECOND


class FellBehindError(Exception):
    """The buffer has dropped events that the reader has not had."""


class Batch(NamedTuple):
    """The events of one write, or of several that were recorded together."""

    last_index: int
    events: list[Event]
    size: int


class EventLog:
    """Records only while it has readers, and for a while after, so that they can resume."""

    def __init__(self, replica: Replica, runtime: Runtime) -> None:
        self._replica = replica
        self._runtime = runtime
        self._recorder: EventRecorder | None = None
        self._unrecorded: list[Changes] = []
        self._is_paused = False
        self._batches: deque[Batch] = deque()
        self._size = 0
        self._complete_from = 0  # No event of this index or a later one has been dropped.
        self._last_read = 0
        self._news = asyncio.Event()
        replica.on_committed.append(self._notice)

    def open(self, interest: Interest, index: int | None) -> tuple[list[Event], int]:
        """The events that a new reader gets first, and the index from which it then reads."""
        state, catalog = self._replica.committed, self._replica.catalog
        upcoming = state.index + 1
        self._last_read = self._runtime.steady()
        if self._recorder is None:
            self._recorder, self._complete_from = EventRecorder(state, catalog), upcoming
        since = index or max(upcoming - BACKLOG_INDEXES, 1)
        # After a restore, real indexes are huge too. But they are all of one size.
        if since >= FROM_NOW_ON and not upcoming // 2 < since < upcoming * 2:
            return [], upcoming
        if since > upcoming:
            reason = f"index {since} is ahead of this server, which is at {state.index}; read the lists again"
            return [loss_event(reason, index=state.index)], upcoming
        if since >= self._complete_from:
            return [], since
        events = changed_since(state, catalog, interest, since)
        if index and may_have_missed(state, interest, since):
            reason = (
                f"the events since index {since} are not in the buffer. What has changed follows as it "
                "stands now, without what was removed; read the lists again to find that"
            )
            events.insert(0, loss_event(reason, index=since))
        return events, upcoming

    async def read(self, index: int, timeout_ns: int) -> Batch | None:
        """The first batch at or after `index`, or None if none comes in time. Raises FellBehindError."""
        self._last_read = self._runtime.steady()
        if (batch := self._find(index)) is not None:
            return batch
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout_ns / SECOND):
                await self._news.wait()
        return self._find(index)

    def _find(self, index: int) -> Batch | None:
        if self._recorder is None or index < self._complete_from:
            raise FellBehindError
        if not self._batches or self._batches[-1].last_index < index:
            return None
        return self._batches[bisect_left(self._batches, index, key=attrgetter("last_index"))]

    def _notice(self, written: Sequence[Changes]) -> None:
        if self._recorder is None:
            return
        if self._runtime.steady() - self._last_read > RECORDING_AFTER_LAST_READ:
            self._recorder, self._unrecorded, self._batches, self._size = None, [], deque(), 0
            return
        self._unrecorded += written
        if not self._is_paused:
            self._record()

    def _record(self) -> None:
        self._is_paused = False
        if self._recorder is None or not self._unrecorded:
            return
        events, self._unrecorded = self._recorder.record(self._unrecorded), []
        if events:
            self._append(Batch(self._replica.committed.index, events, sum(each.size for each in events)))
        if (compared := self._recorder.instances_compared) > LARGE_SERVICE:
            self._is_paused = True
            asyncio.get_running_loop().call_later(compared * _PAUSE_PER_INSTANCE / SECOND, self._record)

    def _append(self, batch: Batch) -> None:
        self._batches.append(batch)
        self._size += batch.size
        # However large a write is, it stays until a whole buffer of events has followed it.
        while self._size - self._batches[0].size >= BUFFERED_EVENTS * TYPICAL_EVENT_BYTES:
            dropped = self._batches.popleft()
            self._size -= dropped.size
            self._complete_from = dropped.last_index + 1
        self._news.set()
        self._news = asyncio.Event()
