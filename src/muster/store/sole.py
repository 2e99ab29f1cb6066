"""The council of a server that has its store to itself, and so always leads."""

import asyncio
from collections.abc import Callable, Sequence

from muster.model.peer import Peer
from muster.store.council import Copy, Tenure
from muster.store.store import Row, Store


class SoleCouncil:
    is_shared = False
    is_certain = True
    trouble = ""
    lag = 0

    def __init__(self, store: Store, own: Peer) -> None:
        self._store = store
        self.own = own
        self.members: tuple[Peer, ...] = (own,)
        self.leader: Peer | None = own
        self.on_change: Callable[[], None] = lambda: None

    async def start(self, copy: Copy, tasks: asyncio.TaskGroup) -> None:
        copy.replace(*await self._store.load())

    async def elected(self) -> Tenure:
        return self

    async def write(self, index: int, rows: Sequence[Row]) -> None:
        await self._store.write(index, rows)

    async def confirm(self) -> None:
        """The data folder's lock keeps every other server out."""

    async def hold(self) -> None:
        await asyncio.Future()
