"""aiohttp's side of one connection, which on its own would wait and buffer without bounds."""

import asyncio
import logging
from typing import cast

from aiohttp import web

from muster.api.visits import Visit, Visits

MAX_LINE_BYTES = 16 * 1024  # The request line, and each header.
MAX_HEAD_BYTES = 64 * 1024
_NEVER_SECONDS = 1e9  # `Visits` ends idle connections. aiohttp would take one with hot reads for idle.
_BLANK_LINE = b"\r\n\r\n"

# aiohttp logs a traceback for each malformed request. Its sender is told, and that is enough.
_SILENT = logging.Logger("aiohttp", logging.CRITICAL)


class FullProtocol(web.RequestHandler):
    def __init__(self, server: web.Server, visits: Visits, visit: Visit | None = None) -> None:
        """`visit` is given if the connection began with hot reads."""
        super().__init__(
            server,
            loop=asyncio.get_running_loop(),
            access_log=None,  # type: ignore[arg-type]
            logger=_SILENT,
            auto_decompress=False,
            keepalive_timeout=_NEVER_SECONDS,
            max_line_size=MAX_LINE_BYTES,
            max_field_size=MAX_LINE_BYTES,
        )
        self._visits, self._earlier_visit = visits, visit
        self.takes_body = False  # What arrives is a body, or a websocket's, and has limits of its own.
        self.has_answered = False  # In full, since it last received anything, and it awaits another request.
        self._head_bytes, self._head_end = 0, b""
        self._ahead = b""  # Sent while a request is being answered.

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self.visit = self._earlier_visit or self._visits.admit(cast(asyncio.Transport, transport))

    def connection_lost(self, exc: BaseException | None) -> None:
        super().connection_lost(exc)
        self._visits.release(self.visit, exc)

    def pause_writing(self) -> None:
        super().pause_writing()
        self.visit.pause_writing()

    def resume_writing(self) -> None:
        super().resume_writing()
        self.visit.resume_writing()

    def data_received(self, data: bytes) -> None:
        self.has_answered = False
        if self.takes_body or not data:
            super().data_received(data)
        elif self.visit.is_busy:
            self._ahead += data
            if len(self._ahead) > MAX_HEAD_BYTES:
                self.visit.transport.pause_reading()
        elif self._head_bytes > MAX_HEAD_BYTES:
            self.visit.abort()
        else:
            if self.visit.stage == "idle":
                self.visit.enter("head")
            self.takes_body = _BLANK_LINE in data or _BLANK_LINE in self._head_end + data[:3]
            self._head_bytes, self._head_end = self._head_bytes + len(data), (self._head_end + data[-3:])[-3:]
            super().data_received(data)

    async def finish_response(
        self, request: web.BaseRequest, resp: web.StreamResponse, start_time: float | None
    ) -> tuple[web.StreamResponse, bool]:
        sent, is_cut_short = await super().finish_response(request, resp, start_time)
        self.has_answered = bool(sent.keep_alive) and not is_cut_short
        return sent, is_cut_short

    def begin_request(self) -> None:
        self.visit.enter("busy")
        self.takes_body, self._head_bytes, self._head_end = True, 0, b""

    def end_request(self, *, is_last: bool) -> None:
        """After the last, aiohttp reads and drops what still comes, so that its answer is not lost."""
        self.visit.enter("idle")
        self.takes_body = is_last
        ahead, self._ahead = self._ahead, b""
        if ahead and self.transport:
            if len(ahead) > MAX_HEAD_BYTES:
                self.visit.transport.resume_reading()
            self.data_received(ahead)
