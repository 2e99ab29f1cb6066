"""What all of a process's HTTP listeners share: its descriptors and its memory."""

from collections import Counter
from functools import cache
from typing import Protocol

from muster.api.messages import HttpError
from muster.rpc.crowd import Crowd, spare_descriptors

MAX_CONNECTIONS = 100_000
MAX_BYTES_OF_BODIES = 256 << 20
SMALL_BODY_BYTES = 64 * 1024
_CLIENTS_TO_FILL = 4
_RETRY_SOON = {"Retry-After": "1"}


class Occupant(Protocol):
    @property
    def is_busy(self) -> bool: ...

    def abort(self) -> None: ...


class Room:
    def __init__(self, connections: int, bytes_of_bodies: int = MAX_BYTES_OF_BODIES) -> None:
        self.crowd = Crowd[Occupant](connections, lambda each: each.is_busy)
        self._most_bytes, self._bytes = bytes_of_bodies, 0
        self._bytes_by_client = Counter[str]()

    def hold(self, client: str, more_bytes: int, body_bytes: int) -> None:
        """For a body that has grown to `body_bytes`. Raises HttpError, and then holds no more."""
        # A quarter more is kept for small ones, so that a job can be stopped while large ones fill the rest.
        most = self._most_bytes + (self._most_bytes // 4 if body_bytes <= SMALL_BODY_BYTES else 0)
        if self._bytes_by_client[client] + more_bytes > (share := most // _CLIENTS_TO_FILL):
            raise HttpError(429, f"Your IP has more than {share} bytes of requests under way", _RETRY_SOON)
        if self._bytes + more_bytes > most:
            raise HttpError(503, f"The agent has more than {most} bytes of requests under way", _RETRY_SOON)
        self._bytes += more_bytes
        self._bytes_by_client[client] += more_bytes

    def release(self, client: str, held_bytes: int) -> None:
        self._bytes -= held_bytes
        self._bytes_by_client[client] -= held_bytes
        if not self._bytes_by_client[client]:
            del self._bytes_by_client[client]


@cache
def room_of_process() -> Room:
    return Room(min(spare_descriptors() * 2 // 3, MAX_CONNECTIONS))
