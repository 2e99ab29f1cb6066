"""Frames over TCP: a greeting with the protocol's version, then each frame after its length."""

import asyncio
import socket
from collections import Counter
from collections.abc import Awaitable, Callable
from functools import partial
from typing import cast

import structlog

from muster.rpc.crowd import Crowd, spare_descriptors
from muster.rpc.mutual_tls import MutualTls
from muster.rpc.tls_layer import PlainTextError, TlsError, TlsLayer, starts_tls
from muster.rpc.told import Told
from muster.rpc.transport import Certified, Connection, LinkError
from muster.rpc.versions import PROTOCOL_VERSION, agree
from muster.text.address import join_address
from muster.text.duration import SECOND

MAX_FRAME_BYTES = 64 << 20
MAX_STRANGERS = 16_384
_MAX_UNSENT_BYTES = 2 * MAX_FRAME_BYTES
_MAX_UNREAD_BYTES = 128 << 10  # Beyond the frame that is awaited.
_MAGIC = b"muster"
_TLS_ONLY = b"tls-only"  # In the place of a greeting.
_DIAL_TIMEOUT_SECONDS = 5
_ACCEPTED_PER_TURN = 16

log = structlog.get_logger()


class _HungUpError(LinkError):
    """The peer has ended the connection, and given no reason."""


class TcpConnection(asyncio.Protocol):
    """Not on asyncio's streams, which cost as much again for each of thousands of heartbeats a second."""

    def __init__(self, on_connected: "Callable[[TcpConnection], object] | None" = None) -> None:
        self._on_connected = on_connected
        self._received = bytearray()
        self._awaited_bytes = 0
        self._waiter: asyncio.Future[None] | None = None
        self._is_paused = False
        self._end = ""  # Why nothing more will come.
        self._has_hung_up = False
        self._max_frame_bytes: int | None = None
        self.on_proved: Callable[[], None] | None = None
        self.host = self.peer = "unknown"
        self.certified: Certified = ""
        self.version = 0  # Of the protocol, once it is agreed.
        self.met_plain_text = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        if peer := transport.get_extra_info("peername"):
            self.host, self.peer = peer[0], join_address(peer[0], peer[1])
        if self._on_connected:
            self._on_connected(self)

    def data_received(self, data: bytes) -> None:
        self._received += data
        if len(self._received) >= self._awaited_bytes:
            self._wake()
            if len(self._received) > _MAX_UNREAD_BYTES:
                self._is_paused = True
                self._transport.pause_reading()

    def connection_lost(self, error: Exception | None) -> None:
        if isinstance(error, PlainTextError):
            self.met_plain_text = True
            self._end = f"{self.peer} does not use TLS, and this agent has tls.rpc on"
        elif isinstance(error, TlsError):
            self._end = f"TLS with {self.peer} failed: {error}"
        else:
            self._end = f"the connection with {self.peer} " + (f"broke: {error}" if error else "was closed")
            self._has_hung_up = error is None or isinstance(error, ConnectionError)
        self._wake()

    async def greet(self, version: int = PROTOCOL_VERSION) -> None:
        """The caller's side."""
        self._state_version(version)
        self.version = agree(version, await self._read_greeting(), self.peer)

    async def greet_back(self, version: int = PROTOCOL_VERSION) -> None:
        """States what is agreed, or else its own version, so that the caller can name both."""
        try:
            self.version = agree(version, await self._read_greeting(), self.peer)
        finally:
            self._state_version(self.version or version)

    def _state_version(self, version: int) -> None:
        if not self._transport.is_closing():
            self._transport.write(_MAGIC + version.to_bytes(2))

    async def _read_greeting(self) -> int:
        await self._wait_for(len(_MAGIC) + 2)
        greeting = self._take(0, len(_MAGIC) + 2)
        if greeting == _TLS_ONLY:
            raise LinkError(f"{self.peer} takes only TLS, and this agent has tls.rpc off")
        if starts_tls(greeting):
            raise LinkError(f"{self.peer} uses TLS, and this agent has tls.rpc off")
        if not greeting.startswith(_MAGIC):
            raise LinkError(f"{self.peer} does not speak Muster's node protocol")
        return int.from_bytes(greeting[-2:])

    def certify(self, role_of: Callable[[str, list[str]], Certified]) -> None:
        """After the greeting, and before any frame. Raises LinkError."""
        if certificate := self._transport.get_extra_info("peercert"):
            names = [name for kind, name in certificate.get("subjectAltName", ()) if kind == "DNS"]
            self.certified = role_of(self.peer, names)

    @property
    def max_frame_bytes(self) -> int | None:
        return self._max_frame_bytes

    @max_frame_bytes.setter
    def max_frame_bytes(self, most_bytes: int | None) -> None:
        """A server lifts the limit once the peer has proved who it is."""
        self._max_frame_bytes = most_bytes
        if most_bytes is None and self.on_proved:
            self.on_proved()

    @property
    def backlog(self) -> int:
        return self._transport.get_write_buffer_size()

    def send(self, frame: bytes) -> None:
        transport = self._transport
        if transport.is_closing():
            return
        if transport.get_write_buffer_size() > _MAX_UNSENT_BYTES:
            transport.abort()  # The peer has stopped reading. It gets the complete set when it returns.
        else:
            transport.write(len(frame).to_bytes(4) + frame)

    async def receive(self) -> bytes:
        await self._wait_for(4)
        length = int.from_bytes(self._received[:4])
        if length > (limit := self.max_frame_bytes or MAX_FRAME_BYTES):
            raise LinkError(f"{self.peer} sent a message of {length} bytes; the limit is {limit}")
        if len(self._received) < 4 + length:
            await self._wait_for(4 + length)
        return self._take(4, 4 + length)

    def eof_received(self) -> None:
        self.connection_lost(None)  # At once, and not only when what is unsent has left.

    def close(self) -> None:
        # An orderly close would wait for ever for a frozen peer to take what is still unsent.
        if self._transport.get_write_buffer_size():
            self._transport.abort()
        else:
            self._transport.close()

    async def _wait_for(self, count: int) -> None:
        while len(self._received) < count:
            if self._end:
                raise (_HungUpError if self._has_hung_up else LinkError)(self._end)
            if self._is_paused:
                self._is_paused = False
                self._transport.resume_reading()
            self._awaited_bytes, self._waiter = count, asyncio.get_running_loop().create_future()
            await self._waiter

    def _wake(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)

    def _take(self, start: int, end: int) -> bytes:
        taken = bytes(self._received[start:end])
        del self._received[:end]
        return taken


async def dial(address: str, tls: MutualTls | None = None, version: int = PROTOCOL_VERSION) -> Connection:
    connection = TcpConnection()
    try:
        await _connect(connection, address, tls, version)
    except LinkError:
        if not (tls and tls.dialling.takes_plain_text and connection.met_plain_text):
            raise
        await _connect(connection := TcpConnection(), address, None, version)
    if connection.version == 1 < version:  # The first release hangs up on whoever has stated another.
        connection.close()
        return await dial(address, tls, 1)
    return connection


async def _connect(connection: TcpConnection, address: str, tls: MutualTls | None, version: int) -> None:
    host, _, port = address.rpartition(":")
    protocol = TlsLayer(connection, tls.dialling) if tls else connection
    is_open = False
    try:
        async with asyncio.timeout(_DIAL_TIMEOUT_SECONDS):
            await asyncio.get_running_loop().create_connection(lambda: protocol, host.strip("[]"), int(port))
            is_open = True
            await connection.greet(version)
        if tls:
            connection.certify(tls.role_of_server)
    except BaseException as error:
        if is_open:
            connection.close()
        if isinstance(error, OSError | UnicodeError):
            raise LinkError(f"cannot reach {address}: {str(error) or 'timed out'}") from None
        raise


async def serve(
    listener: socket.socket,
    handle: Callable[[Connection], Awaitable[None]],
    *,
    max_connections_per_host: int,
    greeting_timeout_ns: int,
    tls: Callable[[], MutualTls | None] = lambda: None,
    max_strangers: int | None = None,
    version: int = PROTOCOL_VERSION,
) -> None:
    """Runs until it is cancelled. A limit of 0 is none."""
    open_by_host = Counter[str]()
    told = Told()
    strangers = Crowd[TcpConnection](max_strangers or min(spare_descriptors() // 4, MAX_STRANGERS))

    def tell_once(connection: TcpConnection, cause: str) -> None:
        """A node that is refused tries again every second, each time from another port."""
        if told.is_news(connection.host, cause.replace(connection.peer, "")):
            log.warning("Dropped a node connection", peer=connection.peer, cause=cause)

    async def converse(connection: TcpConnection) -> None:
        open_by_host[connection.host] += 1
        try:
            if 0 < max_connections_per_host < open_by_host[connection.host]:
                raise LinkError(f"{connection.host} is over limits.rpc_max_conns_per_client")
            connection.on_proved = partial(strangers.discard, connection.host, connection)
            if leaver := strangers.add(connection.host, connection):
                tell_once(leaver, "too many connections have not yet proved who they are")
                leaver.close()
            async with asyncio.timeout(greeting_timeout_ns / SECOND or None):
                await connection.greet_back(version)
            if terms := tls():
                connection.certify(terms.role_of_caller)
            await handle(connection)
        except _HungUpError:
            pass  # As a node does that has found the leader elsewhere, or a load balancer's check.
        except (LinkError, TimeoutError) as error:
            tell_once(connection, str(error) or "timed out")
        except Exception:
            log.exception("Dropped a node connection", peer=connection.peer)
        finally:
            connection.close()
            connection.on_proved = None
            strangers.discard(connection.host, connection)
            open_by_host[connection.host] -= 1
            if not open_by_host[connection.host]:
                del open_by_host[connection.host]

    async with asyncio.TaskGroup() as conversations:

        def accept() -> asyncio.Protocol:
            connection = TcpConnection(lambda connection: conversations.create_task(converse(connection)))
            return TlsLayer(connection, terms.accepting, _TLS_ONLY) if (terms := tls()) else connection

        loop = asyncio.get_running_loop()
        # The loop accepts one connection for each listener in a turn. With thousands of nodes a turn is
        # long, and those that return together would time out in the queue.
        servers = [
            await loop.create_server(accept, sock=listener.dup(), backlog=socket.SOMAXCONN)
            for _ in range(_ACCEPTED_PER_TURN)
        ]
        try:
            await asyncio.Future()
        finally:
            for server in servers:
                server.close()
