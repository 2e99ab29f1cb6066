"""The little that Muster asks of etcd."""

from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from typing import NamedTuple, Protocol

from muster.store.store import StoreError


class EtcdError(StoreError):
    """A call failed, or was not answered in time. A write may have been made, or may yet be."""


class NoSpaceError(EtcdError):
    """etcd is over its quota. The write that finds that out may have been made all the same."""


class Span(NamedTuple):
    start: str
    end: str  # The first key that is not in it.


class Page(NamedTuple):
    values: dict[str, bytes]  # In the order of their keys.
    has_more: bool


class Put(NamedTuple):
    key: str
    value: bytes
    lease: int = 0


class Lease(NamedTuple):
    id: int
    ttl: int  # Nanoseconds. etcd may give more than was asked for.


class Etcd(Protocol):
    """Each call is one attempt, and raises EtcdError after `patience` nanoseconds at the latest.

    After a member has failed to answer, the next call goes to another.
    """

    async def read(self, span: Span, *, limit: int, patience: int) -> Page:
        """Linearizable."""

    async def transact(
        self, expected: Mapping[str, bytes | None], changes: Sequence[Put | Span], *, patience: int
    ) -> int | None:
        """If each key has its expected value (None: it is absent), puts and deletes as one.

        Returns the revision, or None if a key had another value.
        """

    def watch(self, span: Span) -> AsyncGenerator[None, None]:
        """Yields after changes, from now on. It may raise EtcdError, or fall silent for ever."""

    async def grant(self, ttl: int, *, patience: int) -> Lease: ...

    async def keep_alive(
        self, lease: Lease, interval: int, is_wanted: Callable[[], bool], on_renewed: Callable[[int], None]
    ) -> None:
        """Renews at each interval in which `is_wanted()`, through any trouble, until it is gone.

        The loop's lag must not hold it up, so both functions may be called on another thread.
        `on_renewed` gets the steady time at which that renewal was sent.
        """

    async def revoke(self, lease: Lease, *, patience: int) -> None:
        """One that is gone already is no error."""

    async def compact(self, revision: int, *, patience: int) -> None:
        """Drops the history before it. That this has been done already is no error."""


def under(prefix: str) -> Span:
    return Span(prefix, prefix[:-1] + chr(ord(prefix[-1]) + 1))


def only(key: str) -> Span:
    return Span(key, key + "\0")
