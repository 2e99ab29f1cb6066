"""What carries frames between a node and a server."""

from typing import Literal, Protocol

# The role that a peer's verified TLS certificate names, or "" without TLS.
Certified = Literal["", "client", "server"]


class LinkError(Exception):
    """The connection is over. The message says why."""


class Connection(Protocol):
    """One that can carry TLS also has `certified`, and one that negotiates the protocol its `version`."""

    peer: str  # For messages.
    max_frame_bytes: int | None  # Of those that it receives. None is the transport's own limit.

    @property
    def backlog(self) -> int:
        """How many bytes have been sent here, and have not left yet."""

    def send(self, frame: bytes) -> None:
        """Never waits and never fails: trouble shows in `receive`."""

    async def receive(self) -> bytes:
        """Raises LinkError."""

    def close(self) -> None: ...


class Dialer(Protocol):
    async def __call__(self, address: str, /) -> Connection:
        """Connect to "host:port". Raises LinkError."""
