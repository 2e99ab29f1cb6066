"""Keeps the connections of those who have proved nothing below the process's limit of descriptors."""

import resource
from collections.abc import Callable
from typing import Generic, TypeVar

Member = TypeVar("Member")

_RESERVED_DESCRIPTORS = 1024  # For DNS over TCP, stores, checks and logs.


def spare_descriptors() -> int:
    limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    if limit == resource.RLIM_INFINITY:
        limit = 1 << 20
    return max(limit - _RESERVED_DESCRIPTORS, limit // 4)


class Crowd(Generic[Member]):
    """When it is full, the host with the most members loses one. Refusing the newest would let it win."""

    def __init__(self, capacity: int, is_busy: Callable[[Member], bool] = lambda _: False) -> None:
        self._capacity, self._is_busy = capacity, is_busy
        self._by_host: dict[str, dict[Member, None]] = {}  # The oldest first.
        self._count = 0

    def add(self, host: str, member: Member) -> Member | None:
        """Gives the one that has to leave, and that counts no more. It may be `member`."""
        self._by_host.setdefault(host, {})[member] = None
        self._count += 1
        if self._count <= self._capacity:
            return None
        sizes = list(map(len, self._by_host.values()))
        largest = list(self._by_host)[sizes.index(max(sizes))]
        members = self._by_host[largest]
        leaver = next((each for each in members if not self._is_busy(each)), next(iter(members)))
        self.discard(largest, leaver)
        return leaver

    def discard(self, host: str, member: Member) -> None:
        if member in (members := self._by_host.get(host, {})):
            del members[member]
            self._count -= 1
            if not members:
                del self._by_host[host]
