"""Frames over TCP: a greeting with the protocol's version, then each frame after its length."""

import asyncio
import socket
from collections import Counter
from collections.abc import Awaitable, Callable

import structlog

from muster.rpc.transport import Connection, LinkError
from muster.text.duration import SECOND

PROTOCOL_VERSION = 1
MAX_FRAME_BYTES = 64 << 20
_MAX_UNSENT_BYTES = 2 * MAX_FRAME_BYTES
_MAGIC = b"muster"
_DIAL_TIMEOUT_SECONDS = 5

log = structlog.get_logger()


class TcpConnection:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer
        peer = writer.get_extra_info("peername") or ("unknown", 0)
        self.host: str = peer[0]
        self.peer = f"{peer[0]}:{peer[1]}"

    async def greet(self) -> None:
        self._writer.write(_MAGIC + PROTOCOL_VERSION.to_bytes(2))
        greeting = await self._read(len(_MAGIC) + 2)
        if not greeting.startswith(_MAGIC):
            raise LinkError(f"{self.peer} does not speak Muster's node protocol")
        if (version := int.from_bytes(greeting[-2:])) != PROTOCOL_VERSION:
            raise LinkError(f"{self.peer} speaks node protocol {version}, and this agent {PROTOCOL_VERSION}")

    @property
    def backlog(self) -> int:
        return self._writer.transport.get_write_buffer_size()

    def send(self, frame: bytes) -> None:
        transport = self._writer.transport
        if transport.is_closing():
            return
        if transport.get_write_buffer_size() > _MAX_UNSENT_BYTES:
            transport.abort()  # The peer has stopped reading. It gets the complete set when it returns.
        else:
            self._writer.write(len(frame).to_bytes(4) + frame)

    async def receive(self) -> bytes:
        length = int.from_bytes(await self._read(4))
        if length > MAX_FRAME_BYTES:
            raise LinkError(f"{self.peer} sent a message of {length} bytes; the limit is {MAX_FRAME_BYTES}")
        return await self._read(length)

    def close(self) -> None:
        # An orderly close would wait for ever for a frozen peer to take what is still unsent.
        if self._writer.transport.is_closing() or not self._writer.transport.get_write_buffer_size():
            self._writer.close()
        else:
            self._writer.transport.abort()

    async def _read(self, count: int) -> bytes:
        try:
            return await self._reader.readexactly(count)
        except asyncio.IncompleteReadError:
            raise LinkError(f"the connection with {self.peer} was closed") from None
        except OSError as error:
            raise LinkError(f"the connection with {self.peer} broke: {error}") from None


async def dial(address: str) -> Connection:
    host, _, port = address.rpartition(":")
    connection = None
    try:
        async with asyncio.timeout(_DIAL_TIMEOUT_SECONDS):
            connection = TcpConnection(*await asyncio.open_connection(host.strip("[]"), int(port)))
            await connection.greet()
    except BaseException as error:
        if connection:
            connection.close()
        if isinstance(error, OSError | UnicodeError):
            raise LinkError(f"cannot reach {address}: {str(error) or 'timed out'}") from None
        raise
    return connection


async def serve(
    listener: socket.socket,
    handle: Callable[[Connection], Awaitable[None]],
    *,
    max_connections_per_host: int,
    greeting_timeout_ns: int,
) -> None:
    """Runs until it is cancelled. A limit of 0 is none."""
    open_by_host = Counter[str]()

    async def converse(connection: TcpConnection) -> None:
        open_by_host[connection.host] += 1
        try:
            if 0 < max_connections_per_host < open_by_host[connection.host]:
                raise LinkError(f"{connection.host} is over limits.rpc_max_conns_per_client")
            async with asyncio.timeout(greeting_timeout_ns / SECOND or None):
                await connection.greet()
            await handle(connection)
        except (LinkError, TimeoutError) as error:
            log.warning("Dropped a node connection", peer=connection.peer, cause=str(error) or "timed out")
        except Exception:
            log.exception("Dropped a node connection", peer=connection.peer)
        finally:
            connection.close()
            open_by_host[connection.host] -= 1
            if not open_by_host[connection.host]:
                del open_by_host[connection.host]

    async with asyncio.TaskGroup() as conversations:

        def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            conversations.create_task(converse(TcpConnection(reader, writer)))

        server = await asyncio.start_server(accept, sock=listener, backlog=socket.SOMAXCONN)
        try:
            await asyncio.Future()
        finally:
            server.close()
