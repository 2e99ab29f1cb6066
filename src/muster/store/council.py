"""Who may write the servers' state, and how the others keep up with it."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

from muster.model.peer import Peer
from muster.store.store import Row


class Copy(Protocol):
    """One server's copy of the state. Its methods raise StoreError at a row that they cannot read."""

    def replace(self, index: int, rows: Sequence[Row]) -> None:
        """These are all the rows."""

    def advance(self, index: int, rows: Sequence[Row]) -> None:
        """These are the rows of the next write."""

    def contents(self) -> tuple[int, Iterator[Row]]:
        """As they are now, however late they are read."""


class Writer(Protocol):
    async def write(self, index: int, rows: Sequence[Row]) -> None:
        """All or nothing, and durable once it returns. Raises StoreError."""


class Tenure(Writer, Protocol):
    """The right to write. If a write that raised turns out to have been made, the tenure is over."""

    @property
    def is_certain(self) -> bool:
        """No other server can be the leader at this moment."""

    async def confirm(self) -> None:
        """Asks the store, and so trusts no clock. Raises StoreError unless this server still leads."""

    async def hold(self) -> None:
        """Does the leader's share of the store's upkeep, and returns when the tenure is over."""


class Council(Protocol):
    own: Peer
    is_shared: bool  # There can be other servers.
    members: tuple[Peer, ...]  # The servers that are alive, as last seen.
    leader: Peer | None  # As last seen.
    trouble: str  # Why the store cannot be asked, while it cannot.
    on_change: Callable[[], None]  # Called when one of those three has changed.

    @property
    def lag(self) -> int:
        """Nanoseconds since the copy was last known to hold every write."""

    async def start(self, copy: Copy, tasks: asyncio.TaskGroup) -> None:
        """Fills the copy, if the store can be reached. Raises StoreError if it can never be used."""

    async def elected(self) -> Tenure:
        """Keeps the copy up to date until this server leads."""
