"""A request that asks to become a websocket, and the socket that it becomes."""

import asyncio
from contextlib import aclosing, suppress

from aiohttp import WSCloseCode, WSMsgType, web

from muster.api.messages import Stream
from muster.rpc.calls import CallError
from muster.rpc.requests import Inputs

MAX_MESSAGE_BYTES = 256 * 1024
# While a command takes no input its client's messages are not read, so only a write shows that it has left.
PING_SECONDS = 2

_MAX_REASON_BYTES = 123  # The protocol's limit.
_CLOSE_SECONDS = 10


class Websocket:
    def __init__(self, incoming: web.BaseRequest) -> None:
        self._incoming = incoming
        self._socket = web.WebSocketResponse(
            compress=False, max_msg_size=MAX_MESSAGE_BYTES + 1, timeout=_CLOSE_SECONDS
        )
        self._is_open = asyncio.Event()

    @staticmethod
    def is_wanted(incoming: web.BaseRequest) -> bool:
        is_asked = incoming.method == "GET" and "upgrade" in incoming.headers
        return is_asked and web.WebSocketResponse(compress=False).can_prepare(incoming).ok

    async def messages(self) -> Inputs:
        """They begin once `converse` has opened the socket. Raises CallError when the client leaves."""
        await self._is_open.wait()
        while (message := await self._socket.receive()).type in (WSMsgType.TEXT, WSMsgType.BINARY):
            yield message.data.encode() if isinstance(message.data, str) else message.data
        raise CallError(400, "the client has closed the websocket")

    async def converse(self, stream: Stream, headers: dict[str, str]) -> web.StreamResponse:
        """Each chunk is one message."""
        self._socket.headers.update(headers)
        code, reason = WSCloseCode.OK, ""
        with suppress(ConnectionError):
            try:
                async with aclosing(stream):
                    await self._socket.prepare(self._incoming)
                    self._is_open.set()
                    await self._send_all(stream)
            except CallError as error:
                code = WSCloseCode.POLICY_VIOLATION if error.status < 500 else WSCloseCode.INTERNAL_ERROR
                reason = str(error).encode(errors="replace")[:_MAX_REASON_BYTES].decode(errors="ignore")
            await self._socket.close(code=code, message=reason.encode())
        return self._socket

    async def _send_all(self, stream: Stream) -> None:
        pings = asyncio.create_task(self._keep_pinging())
        try:
            async for chunk in stream.chunks:
                await self._socket.send_frame(chunk, WSMsgType.TEXT)
        finally:
            pings.cancel()

    async def _keep_pinging(self) -> None:
        with suppress(ConnectionError):
            while True:
                await asyncio.sleep(PING_SECONDS)
                transport = self._incoming.transport
                if transport and not transport.get_write_buffer_size():
                    await self._socket.ping()
