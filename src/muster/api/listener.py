"""HTTP on a socket. No handler sees aiohttp's types: they end here."""

import asyncio
import ipaddress
import socket
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from functools import partial
from typing import cast

from aiohttp import web
from msgspec.structs import replace

from muster.api.bodies import Bodies, MaySendLarge
from muster.api.cross_site import cross_site_cause
from muster.api.full_protocol import FullProtocol
from muster.api.hot_reads import HotReads, Replays
from muster.api.messages import SWITCHING_PROTOCOLS, HttpError, Request, Response, Stream, error_response
from muster.api.room import Room, room_of_process
from muster.api.visits import Patience, Visit, Visits
from muster.api.websocket import Websocket
from muster.rpc.calls import CallError
from muster.rpc.tls_layer import TlsLayer, TlsTerms

_USUAL_PATIENCE = Patience()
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
    may_send_large: MaySendLarge | None = None,
    room: Room | None = None,
    patience: Patience = _USUAL_PATIENCE,
) -> None:
    """Runs until it is cancelled. A limit of 0 is none. With a `version`, hot reads take the short cut."""
    # No browser reaches a Unix socket, and none takes this certificate for another site's.
    is_unix = listener.family == socket.AF_UNIX
    on_loopback = not (is_unix or tls()) and ipaddress.ip_address(listener.getsockname()[0]).is_loopback
    room = room or room_of_process()
    visits = Visits(max_connections_per_host, room, patience)
    exchanges = _Exchanges(answer, visits, Bodies(room, patience.body, may_send_large), on_loopback)
    full_server = web.Server(exchanges.handle, handler_cancellation=True)
    full_protocol = partial(FullProtocol, full_server, visits)
    factory: Callable[[], asyncio.Protocol] = full_protocol
    if version:
        factory = partial(HotReads, Replays(version), exchanges.answer_hot, visits, full_protocol)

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
        # Blocking queries and followed logs would wait for minutes. Losing its connection cancels each.
        visits.abort_all()
        await full_server.shutdown(_SHUTDOWN_SECONDS)
        del full_server.request_factory  # A cycle, of which every task's socket would leave one.


class _Exchanges:
    def __init__(self, answer: Answerer, visits: Visits, bodies: Bodies, on_loopback: bool) -> None:
        self._answer, self._visits, self._bodies, self._on_loopback = answer, visits, bodies, on_loopback

    async def answer_hot(self, request: Request) -> Response:
        cause = cross_site_cause(request.method, request.headers, on_loopback=self._on_loopback)
        response = (
            error_response(403, f"Permission denied: {cause}") if cause else await self._answer(request)
        )
        response.headers |= _INERT
        return response

    async def handle(self, incoming: web.BaseRequest) -> web.StreamResponse:
        protocol, is_refused = cast(FullProtocol, incoming.protocol), False
        protocol.begin_request()
        try:
            return await self._exchange(incoming, protocol)
        except HttpError as error:
            refusal = await _send(incoming, error_response(error.status, str(error), error.headers))
            refusal.force_close()
            is_refused = True
            return refusal
        finally:
            protocol.end_request(is_last=is_refused)

    async def _exchange(self, incoming: web.BaseRequest, protocol: FullProtocol) -> web.StreamResponse:
        request = self._head(incoming, protocol.visit)
        if incoming.body_exists:
            async with self._bodies.reading(incoming, request, protocol.visit.client) as body:
                protocol.takes_body = False
                return await _send(incoming, await self._answer(replace(request, body=body)))
        if not Websocket.is_wanted(incoming):
            protocol.takes_body = False
            return await _send(incoming, await self._answer(request))
        websocket = Websocket(incoming)
        response = await self._answer(replace(request, messages=websocket.messages()))
        if response.status == SWITCHING_PROTOCOLS and isinstance(response.body, Stream):
            return await websocket.converse(response.body, response.headers | _INERT)
        return await _send(incoming, response)

    def _head(self, incoming: web.BaseRequest, visit: Visit) -> Request:
        if visit.is_surplus:
            limit = self._visits.max_per_host
            raise HttpError(
                429, f"Your IP has more than {limit} connections open (limits.http_max_conns_per_client)"
            )
        headers = {name.lower(): value for name, value in incoming.headers.items()}
        if cause := cross_site_cause(incoming.method, headers, on_loopback=self._on_loopback):
            raise HttpError(403, f"Permission denied: {cause}")
        try:
            incoming.raw_path.encode()
        except UnicodeError:
            raise HttpError(400, "the path or the query is not valid UTF-8") from None
        return Request(method=incoming.method, target=incoming.raw_path, headers=headers, client=visit.host)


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
