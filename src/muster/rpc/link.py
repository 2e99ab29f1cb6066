"""Messages over one connection, each delivered once and in order, or else the connection ends."""

from collections.abc import Awaitable, Callable

import msgspec

from muster.rpc.messages import Message
from muster.rpc.transport import Certified, Connection, LinkError
from muster.rpc.version_1 import as_version_1
from muster.rpc.versions import PROTOCOL_VERSION

SMALL_FRAME_BYTES = 2 << 10  # Heartbeats, most calls and the report of a crash are no larger.

_encoder = msgspec.msgpack.Encoder()
_decoder = msgspec.msgpack.Decoder(tuple[int, Message])


class Link:
    """TCP already gives this. Counting here keeps it true on any transport, a faulty simulated one too."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._sent = 0
        self._received = 0
        self.admit: Callable[[int], Awaitable[None]] | None = None  # Before a large frame is decoded.
        self.last_frame_bytes = 0  # Of those received.
        self.peer = connection.peer
        self.certified: Certified = getattr(connection, "certified", "")
        # Of the protocol. `send` leaves out what a later one added.
        self.version: int = getattr(connection, "version", PROTOCOL_VERSION)

    @property
    def backlog(self) -> int:
        return self._connection.backlog

    def limit_frames(self, most_bytes: int | None) -> None:
        """None is the transport's own limit."""
        self._connection.max_frame_bytes = most_bytes

    def send(self, message: Message) -> None:
        frame = _encoder.encode((self._sent + 1, as_version_1(message) if self.version == 1 else message))
        self._sent += 1
        self._connection.send(frame)

    async def receive(self) -> Message:
        while True:
            frame = await self._connection.receive()
            if self.admit and len(frame) > SMALL_FRAME_BYTES:
                await self.admit(len(frame))
            try:
                number, message = _decoder.decode(frame)
            except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
                raise LinkError(f"{self.peer} sent a malformed message: {error}") from None
            if number > self._received + 1:
                raise LinkError(f"a message from {self.peer} was lost")
            if number > self._received:
                self._received, self.last_frame_bytes = number, len(frame)
                return message

    def close(self) -> None:
        self._connection.close()
