"""Keeps questions that the cache cannot answer from holding up the rest of the agent."""

import asyncio

from muster.api.dns.failure import NoAnswerError
from muster.host.runtime import Runtime
from muster.text.duration import MILLISECOND

MAX_QUEUED = 256
_SLICE = 5 * MILLISECOND


class Pacer:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._slice_end: int | None = None  # None until a lookup starts in this turn of the loop.
        self._queued = 0

    async def wait_for_turn(self) -> None:
        """Raises NoAnswerError."""
        while self._slice_end is not None and self._runtime.steady() > self._slice_end:
            if self._queued >= MAX_QUEUED:
                raise NoAnswerError("too many queries wait for an answer")
            self._queued += 1
            try:
                await asyncio.sleep(0)
            finally:
                self._queued -= 1
        if self._slice_end is None:
            self._slice_end = self._runtime.steady() + _SLICE
            asyncio.get_running_loop().call_soon(self._end_turn)

    def _end_turn(self) -> None:
        self._slice_end = None
