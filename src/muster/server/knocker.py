"""Connects to instances, no faster and no more at once than it is told."""

import asyncio
from collections.abc import Sequence
from typing import Protocol

from muster.control.vigil import TIMEOUT
from muster.host.runtime import sleep
from muster.model.silence import Outcome
from muster.text.duration import MILLISECOND, SECOND

_BURST = 25 * MILLISECOND  # The attempts of this much time start together.


class Prober(Protocol):
    async def knock(self, endpoint: str, timeout_ns: int) -> Outcome:
        """Open a TCP connection to "address:port" and close it. "timed out" never comes early."""


class Knocker:
    def __init__(self, prober: Prober, *, per_second: int, at_once: int) -> None:
        self._prober = prober
        self._per_burst = per_second * _BURST // SECOND
        self._slots = asyncio.Semaphore(at_once)
        self._turn = asyncio.Lock()
        self._started = 0
        self.waiting = 0  # Attempts that have not started.

    async def knock(self, endpoints: Sequence[str]) -> dict[str, Outcome]:
        """In the order given."""
        self.waiting += len(endpoints)
        attempts = {}
        async with asyncio.TaskGroup() as tasks, self._turn:
            for endpoint in endpoints:
                await self._slots.acquire()
                attempts[endpoint] = tasks.create_task(self._attempt(endpoint))
                self.waiting -= 1
                self._started += 1
                if self._started % self._per_burst == 0:
                    await sleep(_BURST)
        return {endpoint: attempt.result() for endpoint, attempt in attempts.items()}

    async def _attempt(self, endpoint: str) -> Outcome:
        try:
            return await self._prober.knock(endpoint, TIMEOUT)
        finally:
            self._slots.release()
