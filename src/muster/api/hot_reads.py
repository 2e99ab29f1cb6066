"""A short cut for the reads of one service, which load balancers repeat without end.

While nothing is committed, the very same request gets the very same bytes, without being parsed again.
A connection starts here. Any other plain GET is lent to the full HTTP server, since clients mix both on one
connection. After anything else only that server knows where a request begins, so it keeps the connection.
"""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable
from functools import lru_cache
from http import HTTPStatus
from typing import cast
from urllib.parse import unquote

from muster.api.full_protocol import FullProtocol
from muster.api.messages import Request, Response, Stream
from muster.api.visits import Visit, Visits
from muster.rpc.calls import CallError

MAX_REQUEST_BYTES = 4096
MAX_KEPT_BYTES = 16 << 20

_PLAIN_READ = re.compile(rb"GET (/[!-\"$-~]*) HTTP/1\.1\r\n((?:[A-Za-z0-9-]+: [ -~]*\r\n){1,32})\r\n")
_HOT_PATHS = ("/v1/service/", "/v1/health/service/", "/v1/catalog/service/", "/v1/health/connect/")
_FRAMING = {"content-length", "transfer-encoding", "content-encoding", "expect", "upgrade"}


class Replays:
    """Whole responses by whole request, headers included."""

    def __init__(self, version: Callable[[], int | None]) -> None:
        """`version` changes when any answer may have. It is None while answers change by themselves."""
        self.version = version
        self._kept: dict[bytes, tuple[bytes, int]] = {}  # With the time at which its token expires.
        self._kept_at: int | None = None
        self._bytes = 0

    def get(self, request: bytes) -> bytes | None:
        if self._kept_at != self.version() or (kept := self._kept.get(request)) is None:
            return None
        return None if kept[1] and kept[1] <= time.time_ns() else kept[0]

    def keep(self, request: bytes, response: bytes, version: int | None, until: int = 0) -> None:
        if version is None or version != self.version() or len(response) > MAX_KEPT_BYTES:
            return
        self._bytes += len(request) + len(response)
        if version != self._kept_at or self._bytes > MAX_KEPT_BYTES:
            self._kept, self._kept_at, self._bytes = {}, version, len(request) + len(response)
        self._kept[request] = (response, until)


class _Turn:
    """The present turn of the loop."""

    def __init__(self) -> None:
        self.is_over = False
        asyncio.get_running_loop().call_soon(self._end)

    def _end(self) -> None:
        self.is_over = True


class HotReads(asyncio.Protocol):
    def __init__(
        self,
        replays: Replays,
        answer: Callable[[Request], Awaitable[Response]],
        visits: Visits,
        full_protocol: Callable[[Visit], FullProtocol],
    ) -> None:
        self._replays, self._answer = replays, answer
        self._visits, self._full_protocol = visits, full_protocol
        self._answering: asyncio.Task[None] | None = None
        self._full: FullProtocol | None = None
        self._is_backed_up = False
        self._unread = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self._visit = self._visits.admit(self.transport)
        if self._visit.is_surplus:
            self._hand_over(b"")

    def connection_lost(self, exc: Exception | None) -> None:
        if self._full:
            self._full.connection_lost(exc)
        else:
            self._visits.release(self._visit, exc)
        if self._answering:
            self._answering.cancel()
            self._answering = None  # A cancelled task keeps its frames, and so would keep itself.

    def pause_writing(self) -> None:
        self._is_backed_up = True
        (self._full or self._visit).pause_writing()

    def resume_writing(self) -> None:
        self._is_backed_up = False
        (self._full or self._visit).resume_writing()
        self._catch_up()

    def data_received(self, data: bytes) -> None:
        if self._answering or self._is_backed_up:
            self._unread += data
            self.transport.pause_reading()
        elif self._full and not self._full.has_answered:
            self._hand_over(data)
        elif (response := self._replays.get(data)) is not None:
            self._visit.waited = 0
            self.transport.write(response)
        elif (request := _parse(data, self._visit.host)) is None:
            self._hand_over(data)
        elif request.target.startswith(_HOT_PATHS):
            self._visit.enter("busy")
            self._answering = asyncio.create_task(self._respond(data, request))
        else:
            self._full_server().data_received(data)

    async def _respond(self, data: bytes, request: Request) -> None:
        version, turn = self._replays.version(), _Turn()
        response = await self._answer(request)
        if isinstance(stream := response.body, Stream):  # The leader's answer, so it is not kept.
            try:
                response.body, version = await stream.read(), None
            except CallError:
                self._visit.enter("idle")
                self.transport.close()
                return
        encoded = _encode(response)
        # A blocking query that has waited must wait again, and a consistent one has to ask the store.
        query = unquote(request.query)
        has_waited = turn.is_over and "index" in query
        if response.status == 200 and not has_waited and "consistent" not in query:
            self._replays.keep(data, encoded, version, response.holds_until)
        self._visit.enter("idle")
        self.transport.write(encoded)
        self._answering = None
        self._catch_up()

    def _catch_up(self) -> None:
        if self._unread and not (self._answering or self._is_backed_up or self.transport.is_closing()):
            data, self._unread = self._unread, b""
            self.transport.resume_reading()
            self.data_received(data)

    def _hand_over(self, data: bytes) -> None:
        self.transport.set_protocol(successor := self._full_server())
        if data:
            successor.data_received(data)

    def _full_server(self) -> FullProtocol:
        if self._full is None:
            self._full = self._full_protocol(self._visit)
            self._full.connection_made(self.transport)
        return self._full


def _parse(data: bytes, client: str) -> Request | None:
    """Only one whole request with no body, on a connection that stays open."""
    match = _PLAIN_READ.fullmatch(data) if len(data) <= MAX_REQUEST_BYTES else None
    if match is None:
        return None
    fields = [line.split(": ", 1) for line in match[2].decode().split("\r\n")[:-1]]
    headers = {name.lower(): value.strip() for name, value in fields}
    is_plain = len(headers) == len(fields) and "host" in headers and _FRAMING.isdisjoint(headers)
    if not is_plain or headers.get("connection", "keep-alive").lower() != "keep-alive":
        return None
    return Request(method="GET", target=match[1].decode(), headers=headers, client=client)


def _encode(response: Response) -> bytes:
    assert isinstance(response.body, bytes)
    return _head(response.status, tuple(response.headers.items()), len(response.body)) + response.body


@lru_cache(maxsize=64)  # All whom one change wakes get the same.
def _head(status: int, headers: tuple[tuple[str, str], ...], length: int) -> bytes:
    fields = {**dict(headers), "Content-Length": str(length)}
    lines = [f"HTTP/1.1 {status} {HTTPStatus(status).phrase}"]
    lines += [f"{name}: {' '.join(value.splitlines())}" for name, value in fields.items()]
    return "\r\n".join([*lines, "", ""]).encode()
