"""The supervisor's end of an agent's connection. It never waits for the agent."""

import os
import socket
from collections import deque
from collections.abc import Callable

from muster.drivers.supervisor.loop import Loop
from muster.drivers.supervisor.protocol import MAX_REQUEST_BYTES, Message, decode, encode

REQUESTS_PER_TURN = 4  # So that exits and logs are served during a burst of starts.
MAX_UNSENT_BYTES = 64 * 1024 * 1024  # An agent that reads nothing is cut off, and catches up on its return.
MAX_DESCRIPTORS = 3


class Connection:
    def __init__(
        self,
        loop: Loop,
        peer: socket.socket,
        on_request: Callable[["Connection", Message], None],
        on_close: Callable[["Connection"], None],
    ) -> None:
        self.is_greeted = False
        self.version = 0  # Of the protocol, once it is agreed.
        self.is_open = True
        self.descriptors: list[int] = []  # That came with the first request.
        self._loop = loop
        self._peer = peer
        self._on_request = on_request
        self._on_close = on_close
        self._partial_line = b""
        self._lines: deque[bytes] = deque()
        self._unsent = bytearray()
        self._awaits_room = False
        peer.setblocking(False)
        loop.watch(peer.fileno(), self._exchange)

    def send(self, message: Message) -> None:
        if self.is_open:
            self._unsent += encode(message)
            self._flush()

    def close(self) -> None:
        if self.is_open:
            self.is_open = False
            self._lines.clear()
            self._loop.unwatch(self._peer.fileno())
            self._peer.close()
            self.close_descriptors()
            self._on_close(self)

    def close_descriptors(self) -> None:
        while self.descriptors:
            os.close(self.descriptors.pop())

    def _flush(self) -> None:
        try:
            del self._unsent[: self._peer.send(self._unsent)]
        except BlockingIOError:
            pass
        except OSError:
            self._unsent.clear()  # The next read finds the connection closed.
        if len(self._unsent) > MAX_UNSENT_BYTES:
            self._loop.after(0, self.close)
        if self._awaits_room != bool(self._unsent):
            self._awaits_room = bool(self._unsent)
            self._loop.watch(self._peer.fileno(), self._exchange, also_writable=self._awaits_room)

    def _exchange(self) -> None:
        if self._unsent:
            self._flush()
        if self._lines:
            return
        try:
            data = self._receive()
        except BlockingIOError:
            return
        except OSError:
            data = b""
        *lines, self._partial_line = (self._partial_line + data).split(b"\n")
        if not data or len(self._partial_line) > MAX_REQUEST_BYTES:
            self.close()
        else:
            self._lines.extend(lines)
            self._serve()

    def _receive(self) -> bytes:
        if self.is_greeted or self.descriptors:
            return self._peer.recv(65536)
        # socket.recv_fds drops its flags, and every task would inherit the descriptors.
        room = socket.CMSG_LEN(4 * MAX_DESCRIPTORS)
        data, attached, _, _ = self._peer.recvmsg(65536, room, socket.MSG_CMSG_CLOEXEC)
        for _, _, numbers in attached:
            self.descriptors += memoryview(numbers).cast("i")
        return data

    def _serve(self) -> None:
        for _ in range(REQUESTS_PER_TURN):
            if not self._lines:
                return
            try:
                request = decode(self._lines.popleft())
            except ValueError as error:
                self.send({"error": f"the request cannot be read: {error}"})
                self.close()
            else:
                self._on_request(self, request)
        if self._lines:
            self._loop.after(0, self._serve)
