"""Reads a request's body, within the limits of size, time and memory."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager

from aiohttp import web
from aiohttp.http import HttpProcessingError, HttpVersion11

from muster.api.large_bodies import NO_LARGE_BODY
from muster.api.messages import MAX_BODY_BYTES, HttpError, Request, body_limit
from muster.api.room import Room
from muster.rpc.calls import CallError

MaySendLarge = Callable[[Request], Awaitable[bool]]


class Bodies:
    def __init__(self, room: Room, seconds: float, may_send_large: MaySendLarge | None) -> None:
        self._room, self._seconds, self._may_send_large = room, seconds, may_send_large
        self._turn_of_large = asyncio.Lock()  # One at a time, beside the room.

    @asynccontextmanager
    async def reading(self, incoming: web.BaseRequest, head: Request, client: str) -> AsyncIterator[bytes]:
        """The body counts against the room until the block ends. Raises HttpError."""
        if head.headers.get("content-encoding", "identity").lower() != "identity":
            raise HttpError(415, "a request's body must not be compressed")
        limit, too_large = await self._allowance(head, incoming.content_length)
        if (incoming.content_length or 0) > limit:
            raise too_large
        held_bytes = 0

        def grow(size: int) -> None:
            nonlocal held_bytes
            if size > limit:
                raise too_large
            if limit <= MAX_BODY_BYTES:
                self._room.hold(client, size - held_bytes, size)
                held_bytes = size

        async with AsyncExitStack() as stack:
            stack.callback(lambda: self._room.release(client, held_bytes))
            if limit > MAX_BODY_BYTES:
                await stack.enter_async_context(self._turn_of_large)
            yield await self._read(incoming, head, grow)

    async def _allowance(self, head: Request, length: int | None) -> tuple[int, HttpError]:
        limit = body_limit(head.target)
        if limit > MAX_BODY_BYTES and (length is None or MAX_BODY_BYTES < length <= limit):
            try:
                is_allowed = self._may_send_large is not None and await self._may_send_large(head)
            except CallError as error:
                raise HttpError(error.status, str(error)) from None
            if not is_allowed:
                return MAX_BODY_BYTES, HttpError(403, NO_LARGE_BODY)
        too_large = HttpError(413, f"a request's body has at most {limit} bytes")
        return (MAX_BODY_BYTES if length is not None and length <= MAX_BODY_BYTES else limit), too_large

    async def _read(self, incoming: web.BaseRequest, head: Request, grow: Callable[[int], None]) -> bytes:
        expects_go_ahead = head.headers.get("expect", "").lower() == "100-continue"
        if expects_go_ahead and incoming.version >= HttpVersion11 and incoming.transport:
            incoming.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        body = bytearray()
        try:
            async with asyncio.timeout(self._seconds):
                while chunk := await incoming.content.readany():
                    grow(len(body) + len(chunk))
                    body += chunk
            return bytes(body)
        except TimeoutError:
            raise HttpError(408, f"the request's body did not arrive within {self._seconds:g} s") from None
        except (HttpProcessingError, web.RequestPayloadError):
            raise HttpError(400, "the request's body is not framed as its headers say") from None
        finally:
            body.clear()  # An error's traceback would keep it until cycles are collected.
