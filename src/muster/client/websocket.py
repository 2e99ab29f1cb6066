"""The client's end of an open websocket. It never waits, so one thread can serve both directions."""

import os
import socket
from collections.abc import Iterator

from muster.client.errors import ClientError, DeniedError, refusal

MAX_MESSAGE_BYTES = 16 * 1024 * 1024

_TEXT, _CLOSE, _PING, _PONG = 1, 8, 9, 10
_FINAL = _MASKED = 0x80
_NORMAL_CLOSURE = 1000
_POLICY_VIOLATION = 1008
_READ_BYTES = 256 * 1024  # More than a TLS record, so none is left half read where `select` cannot see it.


class Websocket:
    def __init__(self, stream: socket.socket, peer: str) -> None:
        stream.setblocking(False)
        self._stream = stream
        self._peer = peer
        self._unread = bytearray()
        self._fragments = bytearray()
        self.unsent = bytearray()  # Call `flush` when the socket is writable.
        self.is_closed = False  # In good order, by the peer.

    def fileno(self) -> int:
        return self._stream.fileno()

    def send(self, message: bytes, opcode: int = _TEXT) -> None:
        size, mask = len(message), os.urandom(4)
        if size < 126:
            length = bytes([_MASKED | size])
        elif size < 65536:
            length = bytes([_MASKED | 126]) + size.to_bytes(2)
        else:
            length = bytes([_MASKED | 127]) + size.to_bytes(8)
        masked = int.from_bytes(message) ^ int.from_bytes((mask * (size // 4 + 1))[:size])
        self.unsent += bytes([_FINAL | opcode]) + length + mask + masked.to_bytes(size)

    def flush(self) -> None:
        try:
            del self.unsent[: self._stream.send(self.unsent)]
        except OSError as error:
            if not _would_block(error):
                self.unsent.clear()  # What the peer said before it left is still to be read.

    def receive(self) -> Iterator[bytes]:
        """The messages that have arrived. Raises ClientError at any end but a normal one."""
        try:
            data = self._stream.recv(_READ_BYTES)
        except OSError as error:
            if _would_block(error):
                return
            data = b""
        if not data:
            raise ClientError(f"the connection with {self._peer} was lost")
        self._unread += data
        while not self.is_closed and (frame := self._take_frame()):
            first, payload = frame
            if first & 0xF == _CLOSE:
                self._note_close(payload)
            elif first & 0xF == _PING:
                self.send(payload, _PONG)
            elif first & 0xF != _PONG:
                self._fragments += payload
                if first & _FINAL:
                    yield bytes(self._fragments)
                    self._fragments.clear()

    def _take_frame(self) -> tuple[int, bytes] | None:
        unread = self._unread
        if len(unread) < 2:
            return None
        start = {126: 4, 127: 10}.get(unread[1], 2)
        size = int.from_bytes(unread[2:start]) if start > 2 else unread[1]
        if unread[1] & _MASKED or size + len(self._fragments) > MAX_MESSAGE_BYTES:
            raise ClientError(f"{self._peer} sent a message that is malformed or too long")
        if len(unread) < start + size:
            return None
        frame = unread[0], bytes(unread[start : start + size])
        del unread[: start + size]
        return frame

    def _note_close(self, payload: bytes) -> None:
        self.is_closed = True
        if payload and (code := int.from_bytes(payload[:2])) != _NORMAL_CLOSURE:
            reason = payload[2:].decode(errors="replace")
            # Nomad calls a refused token an internal error.
            is_refusal = code == _POLICY_VIOLATION or reason == "Permission denied"
            if is_refusal and isinstance(denial := refusal(403, reason), DeniedError):
                raise denial
            raise ClientError(reason or f"{self._peer} closed the websocket with code {code}")


def _would_block(error: OSError) -> bool:
    """By name, as importing `ssl` is slow."""
    return isinstance(error, BlockingIOError) or type(error).__name__.startswith("SSLWant")
