"""The connections of one HTTP listener: how many a client may have, and for how long each may dawdle."""

import asyncio
from collections import Counter
from typing import Literal

import structlog
from msgspec import Struct

from muster.api.room import Room
from muster.rpc.tls_layer import TlsError
from muster.rpc.told import Told

_SURPLUS_LIFETIME_SECONDS = 2  # Enough for a connection over the limit to ask, and be told so.
_ROUNDS_PER_LIMIT = 5

log = structlog.get_logger()


class Patience(Struct, frozen=True, kw_only=True):
    """In seconds."""

    idle: float = 120  # Go's clients keep a connection for 90 s, and so close it first.
    head: float = 10  # From a request's first byte to the end of its headers.
    body: float = 60
    reader: float = 60  # For which a client takes nothing of an answer that waits.


class Visit:
    """One connection, whichever protocol serves it."""

    __slots__ = ("backlog", "client", "host", "is_surplus", "stage", "transport", "waited")

    def __init__(self, transport: asyncio.Transport, host: str, client: str, *, is_surplus: bool) -> None:
        self.transport = transport
        self.host = host  # Empty on a Unix socket.
        self.client = client  # Whose share of the room it uses.
        self.is_surplus = is_surplus
        self.stage: Literal["idle", "head", "busy"] = "idle"
        self.waited = 0.0  # Counted in rounds, so the loop's own lag is not held against it.
        self.backlog = 0  # What was unsent when it was last looked at, if writing is paused.

    @property
    def is_busy(self) -> bool:
        return self.stage == "busy"

    def enter(self, stage: Literal["idle", "head", "busy"]) -> None:
        self.stage = stage
        if not self.backlog:
            self.waited = 0

    def pause_writing(self) -> None:
        self.backlog, self.waited = self.transport.get_write_buffer_size(), 0

    def resume_writing(self) -> None:
        self.backlog = self.waited = 0

    def abort(self) -> None:
        self.transport.abort()


class Visits:
    def __init__(self, max_per_host: int, room: Room, patience: Patience) -> None:
        self.max_per_host, self._room, self._patience = max_per_host, room, patience
        self._round_seconds = min(patience.idle, patience.head, patience.reader) / _ROUNDS_PER_LIMIT
        self._open: set[Visit] = set()
        self._open_by_host = Counter[str]()  # Without those that are over the limit.
        self._next_round: asyncio.TimerHandle | None = None
        self._told = Told()

    def admit(self, transport: asyncio.Transport) -> Visit:
        peer = transport.get_extra_info("peername")
        host = str(peer[0]) if isinstance(peer, tuple) else ""
        is_surplus = 0 < self.max_per_host <= self._open_by_host[host]
        visit = Visit(transport, host, host or f"socket {id(self)}", is_surplus=is_surplus)
        self._open.add(visit)
        if is_surplus:
            asyncio.get_running_loop().call_later(_SURPLUS_LIFETIME_SECONDS, transport.close)
        else:
            self._open_by_host[host] += 1
        if leaver := self._room.crowd.add(visit.client, visit):
            leaver.abort()
            if self._told.is_news("", "full"):
                log.warning("HTTP has no descriptors to spare, and closes connections: raise ulimit -Hn")
        self._plan_round()
        return visit

    def release(self, visit: Visit, error: BaseException | None) -> None:
        self._open.remove(visit)
        self._room.crowd.discard(visit.client, visit)
        if not visit.is_surplus:
            self._open_by_host[visit.host] -= 1
            if not self._open_by_host[visit.host]:
                del self._open_by_host[visit.host]
        if isinstance(error, TlsError) and self._told.is_news(visit.host, str(error)):
            log.warning("TLS with an HTTP client failed", client=visit.host, cause=str(error))

    def abort_all(self) -> None:
        if self._next_round:
            self._next_round.cancel()
        for visit in list(self._open):
            visit.abort()

    def _plan_round(self) -> None:
        if self._open and not self._next_round:
            self._next_round = asyncio.get_running_loop().call_later(self._round_seconds, self._make_round)

    def _make_round(self) -> None:
        patience, self._next_round = self._patience, None
        for visit in [each for each in self._open if each.stage != "busy" or each.backlog]:
            limit = patience.head if visit.stage == "head" else patience.idle
            if visit.backlog:
                backlog, limit = visit.transport.get_write_buffer_size(), patience.reader
                if backlog < visit.backlog:
                    visit.waited = 0
                visit.backlog = backlog
            if visit.waited >= limit:
                visit.abort()
            visit.waited += self._round_seconds
        self._plan_round()
