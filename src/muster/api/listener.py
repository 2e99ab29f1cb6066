"""HTTP on a socket. Only this file and `websocket.py` know aiohttp."""

import asyncio
import ipaddress
import logging
import socket
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from functools import partial

from aiohttp import web
from aiohttp.http import HttpProcessingError, HttpVersion11
from msgspec.structs import replace

from muster.api.cross_site import cross_site_cause
from muster.api.hot_reads import HotReads, Replays, host_of
from muster.api.messages import (
    SWITCHING_PROTOCOLS,
    HttpError,
    Request,
    Response,
    Stream,
    body_limit,
    error_response,
)
from muster.api.websocket import Websocket
from muster.rpc.calls import CallError
from muster.rpc.tls_layer import TlsLayer, TlsTerms

MAX_LINE_BYTES = 16 * 1024  # The request line, and each header.
BODY_TIMEOUT_SECONDS = 60

_SURPLUS_LIFETIME_SECONDS = 2  # Enough for a connection over the limit to ask, and be told so.
_SHUTDOWN_SECONDS = 0.1
# Files and logs are written by tasks, and errors quote requests: no browser may run either as a page.
_INERT = {"X-Content-Type-Options": "nosniff", "Server": "muster"}
_HTTPS_ONLY = (
    b"HTTP/1.0 400 Bad Request\r\nContent-Type: text/plain\r\n\r\n"
    b"Client sent an HTTP request to an HTTPS server. Use https:// in the address.\n"
)

Answerer = Callable[[Request], Awaitable[Response]]


async def serve_http(
    listener: socket.socket,
    answer: Answerer,
    *,
    max_connections_per_host: int,
    version: Callable[[], int | None] | None = None,
    tls: Callable[[], TlsTerms | None] = lambda: None,
) -> None:
    """Runs until it is cancelled. A limit of 0 is none. With a `version`, hot reads take the short cut."""
    # No browser reaches a Unix socket, and none takes this certificate for another site's.
    is_unix = listener.family == socket.AF_UNIX
    on_loopback = not (is_unix or tls()) and ipaddress.ip_address(listener.getsockname()[0]).is_loopback
    connections = _Connections(answer, max_connections_per_host, on_loopback)
    factory: Callable[[], asyncio.Protocol] = connections
    if version:
        admit, release = connections.admit_hot, connections.release
        factory = partial(HotReads, Replays(version), connections.answer_hot, admit, release, connections)

    def accept() -> asyncio.Protocol:
        return TlsLayer(factory(), terms, _HTTPS_ONLY) if (terms := tls()) else factory()

    loop = asyncio.get_running_loop()
    if is_unix:
        server = await loop.create_unix_server(accept, sock=listener, backlog=socket.SOMAXCONN)
    else:
        server = await loop.create_server(accept, sock=listener, backlog=socket.SOMAXCONN)
    try:
        await asyncio.Future()
    finally:
        server.close()
        await connections.end_all()


class _Connections(web.Server):
    def __init__(self, answer: Answerer, limit: int, on_loopback: bool) -> None:
        # aiohttp logs a traceback for each malformed request. Its sender is told, and that is enough.
        silent = logging.Logger("aiohttp", logging.CRITICAL)
        super().__init__(
            self._handle,
            handler_cancellation=True,
            access_log=None,
            logger=silent,
            auto_decompress=False,
            max_line_size=MAX_LINE_BYTES,
            max_field_size=MAX_LINE_BYTES,
        )
        self._answer = answer
        self._limit = limit
        self._on_loopback = on_loopback
        self._hosts: dict[object, str] = {}  # Of the connections that are within the limit.
        self._open_by_host = Counter[str]()

    def connection_made(self, handler: web.RequestHandler, transport: asyncio.Transport) -> None:
        super().connection_made(handler, transport)
        if not self._admit(handler, transport):
            asyncio.get_running_loop().call_later(_SURPLUS_LIFETIME_SECONDS, transport.close)

    def connection_lost(self, handler: web.RequestHandler, exc: BaseException | None = None) -> None:
        super().connection_lost(handler, exc)
        self.release(handler)

    def admit_hot(self, connection: HotReads) -> bool:
        return self._admit(connection, connection.transport)

    def release(self, connection: object) -> None:
        if (host := self._hosts.pop(connection, None)) is not None:
            self._open_by_host[host] -= 1
            if not self._open_by_host[host]:
                del self._open_by_host[host]

    async def answer_hot(self, request: Request) -> Response:
        cause = cross_site_cause(request.method, request.headers, on_loopback=self._on_loopback)
        response = (
            error_response(403, f"Permission denied: {cause}") if cause else await self._answer(request)
        )
        response.headers |= _INERT
        return response

    def _admit(self, connection: object, transport: asyncio.Transport) -> bool:
        host = host_of(transport)
        if 0 < self._limit <= self._open_by_host[host]:
            return False
        self._hosts[connection] = host
        self._open_by_host[host] += 1
        return True

    async def end_all(self) -> None:
        """Blocking queries and followed logs would wait for minutes. Losing its connection cancels each."""
        hot = [each.transport for each in self._hosts if isinstance(each, HotReads)]
        for transport in filter(None, [*hot, *(each.transport for each in self.connections)]):
            transport.abort()
        await self.shutdown(_SHUTDOWN_SECONDS)

    async def _handle(self, incoming: web.BaseRequest) -> web.StreamResponse:
        try:
            request = await self._receive(incoming)
        except HttpError as error:
            refusal = await _send(incoming, error_response(error.status, str(error)))
            refusal.force_close()
            return refusal
        if not Websocket.is_wanted(incoming):
            return await _send(incoming, await self._answer(request))
        websocket = Websocket(incoming)
        response = await self._answer(replace(request, messages=websocket.messages()))
        if response.status == SWITCHING_PROTOCOLS and isinstance(response.body, Stream):
            return await websocket.converse(response.body, response.headers | _INERT)
        return await _send(incoming, response)

    async def _receive(self, incoming: web.BaseRequest) -> Request:
        if incoming.protocol not in self._hosts:
            raise HttpError(
                429,
                f"Your IP has more than {self._limit} connections open (limits.http_max_conns_per_client)",
            )
        headers = {name.lower(): value for name, value in incoming.headers.items()}
        if cause := cross_site_cause(incoming.method, headers, on_loopback=self._on_loopback):
            raise HttpError(403, f"Permission denied: {cause}")
        try:
            incoming.raw_path.encode()
        except UnicodeError:
            raise HttpError(400, "the path or the query is not valid UTF-8") from None
        body = await _read_body(incoming, headers) if incoming.body_exists else b""
        client = self._hosts.get(incoming.protocol, "")
        return Request(
            method=incoming.method, target=incoming.raw_path, headers=headers, body=body, client=client
        )


async def _read_body(incoming: web.BaseRequest, headers: dict[str, str]) -> bytes:
    limit = body_limit(incoming.raw_path)
    too_large = HttpError(413, f"a request's body has at most {limit} bytes")
    if (incoming.content_length or 0) > limit:
        raise too_large
    if headers.get("content-encoding", "identity").lower() != "identity":
        raise HttpError(415, "a request's body must not be compressed")
    expects_go_ahead = headers.get("expect", "").lower() == "100-continue"
    if expects_go_ahead and incoming.version >= HttpVersion11 and incoming.transport:
        incoming.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
    body = bytearray()
    try:
        async with asyncio.timeout(BODY_TIMEOUT_SECONDS):
            while chunk := await incoming.content.readany():
                body += chunk
                if len(body) > limit:
                    raise too_large
    except TimeoutError:
        raise HttpError(408, f"the request's body did not arrive within {BODY_TIMEOUT_SECONDS} s") from None
    except (HttpProcessingError, web.RequestPayloadError):
        raise HttpError(400, "the request's body is not framed as its headers say") from None
    return bytes(body)


async def _send(incoming: web.BaseRequest, response: Response) -> web.StreamResponse:
    headers = response.headers | _INERT
    if not isinstance(response.body, Stream):
        return web.Response(status=response.status, headers=headers, body=response.body)
    async with aclosing(response.body) as stream:
        outgoing = web.StreamResponse(status=response.status, headers=headers)
        try:
            await outgoing.prepare(incoming)
            async for chunk in stream.chunks:
                if incoming.method != "HEAD":
                    await outgoing.write(chunk)
        except (CallError, ConnectionError):
            # The status has been sent. Only a body with no proper end shows that it was cut short.
            if incoming.transport:
                incoming.transport.close()
        return outgoing
