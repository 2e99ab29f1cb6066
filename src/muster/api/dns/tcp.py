"""Serves DNS over TCP."""

import asyncio
import socket
from collections import OrderedDict
from contextlib import suppress

from muster.api.dns.responder import Responder

MAX_CONNECTIONS = 512
IDLE_SECONDS = 10
_BUFFER_BYTES = 4096


async def serve_tcp(listener: socket.socket, responder: Responder) -> None:
    async with asyncio.TaskGroup() as tasks:
        connections = _Connections(responder, tasks)
        server = await asyncio.start_server(
            connections.accept, sock=listener, limit=_BUFFER_BYTES, backlog=socket.SOMAXCONN
        )
        try:
            await asyncio.get_running_loop().create_future()
        finally:
            connections.is_ending = True
            server.close()


class _Connections:
    def __init__(self, responder: Responder, tasks: asyncio.TaskGroup) -> None:
        self._responder, self._tasks = responder, tasks
        self._open: OrderedDict[asyncio.StreamWriter, None] = OrderedDict()  # Longest without a query first.
        self.is_ending = False

    def accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if self.is_ending:
            writer.transport.abort()
            return
        # Refusing the new one would let idle connections lock everybody else out.
        if len(self._open) >= MAX_CONNECTIONS:
            self._open.popitem(last=False)[0].transport.abort()
        self._open[writer] = None
        self._tasks.create_task(self._serve(reader, writer))

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            with suppress(OSError, EOFError):  # TimeoutError is an OSError.
                if not writer.is_closing():
                    writer.transport.set_write_buffer_limits(0)  # So that `drain` leaves nothing unsent.
                is_open = True
                while is_open:
                    is_open = await self._exchange(reader, writer)
                    await asyncio.sleep(0)  # Queries that are already buffered would never give way.
        finally:
            self._open.pop(writer, None)
            writer.transport.abort()

    async def _exchange(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> bool:
        """False if the connection is at its end."""
        async with asyncio.timeout(IDLE_SECONDS):
            message = await reader.readexactly(int.from_bytes(await reader.readexactly(2)))
        if writer not in self._open:
            return False
        self._open.move_to_end(writer)
        outcome = self._responder.answer_at_once(message, True)
        reply = outcome if isinstance(outcome, bytes) else await self._responder.answer(outcome, True)
        if not reply or writer.is_closing():
            return False
        writer.write(len(reply).to_bytes(2) + reply)
        async with asyncio.timeout(IDLE_SECONDS):
            await writer.drain()
        return True
