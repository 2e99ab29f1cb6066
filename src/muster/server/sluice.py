"""Spreads the decoding of a flood of large messages over several turns of the loop."""

import asyncio
from collections import deque
from collections.abc import Iterator

BYTES_PER_TURN = 192 << 10  # About 5 ms of work.


class Sluice:
    def __init__(self) -> None:
        self._room = BYTES_PER_TURN
        self._line: deque[tuple[str, int, asyncio.Future[None]]] = deque()

    @property
    def waiting(self) -> Iterator[str]:
        return (sender for sender, _, turn in self._line if not turn.done())

    async def admit(self, sender: str, size: int) -> None:
        """First come, first served. A message of any size passes while the turn has room left."""
        if self._room > 0:
            self._take(size)
        else:
            self._line.append((sender, size, turn := asyncio.get_running_loop().create_future()))
            await turn

    def _take(self, size: int) -> None:
        if self._room == BYTES_PER_TURN:
            asyncio.get_running_loop().call_soon(self._begin_turn)
        self._room -= size

    def _begin_turn(self) -> None:
        self._room = BYTES_PER_TURN
        while self._line and self._room > 0:
            _, size, turn = self._line.popleft()
            if not turn.done():
                self._take(size)
                turn.set_result(None)
