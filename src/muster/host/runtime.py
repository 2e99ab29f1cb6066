"""The clock, randomness and threads of a server or a node, handed in so that they can be simulated."""

import asyncio
import random
import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from typing import Protocol, TypeVar

from muster.model.moment import Random
from muster.text.duration import MILLISECOND, SECOND

Result = TypeVar("Result")
Item = TypeVar("Item")

SLICE = 10 * MILLISECOND  # For so long at a time, long work keeps the loop.
_BEAT = 100 * MILLISECOND


class Runtime(Protocol):
    random: Random  # For ids, ports and jitter. Never for secrets.

    def wall(self) -> int:
        """Nanoseconds since 1970. It may jump."""

    def steady(self) -> int:
        """Nanoseconds that never jump, and that keep counting across a restart of the agent."""

    def unguessable(self, count: int) -> bytes:
        """So many random bytes, for a secret or a key."""

    async def offload(self, work: Callable[[], Result]) -> Result:
        """Run something slow without holding up the loop."""


class SystemRuntime:
    def __init__(self) -> None:
        self.random: Random = random.Random()

    def wall(self) -> int:
        return time.time_ns()

    def steady(self) -> int:
        return time.monotonic_ns()

    def unguessable(self, count: int) -> bytes:
        return secrets.token_bytes(count)

    async def offload(self, work: Callable[[], Result]) -> Result:
        return await asyncio.to_thread(work)


async def sleep(nanoseconds: int) -> None:
    await asyncio.sleep(nanoseconds / SECOND)


def jittered(delay: int, random: Random) -> int:
    """Between its half and the whole, so that those who failed together do not retry together."""
    return delay // 2 + random.randrange(delay // 2)


async def wait_and_clear(event: asyncio.Event, timeout_ns: int | None = None) -> None:
    """Return when the event is set or the time is up, whichever is first."""
    with suppress(TimeoutError):
        async with asyncio.timeout(None if timeout_ns is None else timeout_ns / SECOND):
            await event.wait()
    event.clear()


class Bell:
    """Wakes all who wait at that moment."""

    def __init__(self) -> None:
        self._event = asyncio.Event()

    def ring(self) -> None:
        self._event.set()
        self._event.clear()

    async def wait(self, timeout_ns: int | None = None) -> None:
        await wait_and_clear(self._event, timeout_ns)

    async def until(self, condition: Callable[[], bool], timeout_ns: int) -> None:
        """Return once the condition holds at a ring, or the time is up."""
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout_ns / SECOND):
                while not condition():
                    await self._event.wait()


class Alarm(asyncio.Event):
    """For whoever expects to set an event. It calls back, wakes those who wait, and is clear again."""

    def __init__(self, on_ring: Callable[[], None]) -> None:
        super().__init__()
        self._on_ring = on_ring

    def set(self) -> None:
        self._on_ring()
        super().set()
        self.clear()


class Slice:
    """For work whose steps take no known time."""

    def __init__(self, runtime: Runtime) -> None:
        self._steady = runtime.steady
        self._end = runtime.steady() + SLICE

    @property
    def is_over(self) -> bool:
        return self._steady() > self._end

    async def next(self) -> None:
        await asyncio.sleep(0)
        self._end = self._steady() + SLICE


async def to_its_end(work: Awaitable[Result], call_off: Callable[[], object] = lambda: None) -> Result:
    """A thread cannot be cancelled, so whoever is cancelled waits for it, and keeps its locks until then.

    `call_off` may drop work that has not begun.
    """
    running = asyncio.ensure_future(work)
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        call_off()
        while not running.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([running])
        if not running.cancelled():
            running.exception()  # Nobody is left to be told.
        raise


async def in_slices(items: Iterable[Item], size: int) -> AsyncIterator[Item]:
    """Lets the loop turn after each `size` items."""
    for number, item in enumerate(list(items)):
        if number and number % size == 0:
            await asyncio.sleep(0)
        yield item


@asynccontextmanager
async def timeout_without_lag(nanoseconds: int) -> AsyncIterator[None]:
    """Counts in beats, so the time for which this process was held up does not count against a peer."""
    async with asyncio.timeout(None) as timeout:
        countdown = _Countdown(timeout, nanoseconds)
        try:
            yield
        finally:
            countdown.timer.cancel()


class _Countdown:
    def __init__(self, timeout: asyncio.Timeout, nanoseconds: int) -> None:
        self._timeout, self._loop = timeout, asyncio.get_running_loop()
        self._wait(nanoseconds)

    def _wait(self, left: int) -> None:
        self.timer = self._loop.call_later(min(left, _BEAT) / SECOND, self._beat, left - _BEAT)

    def _beat(self, left: int) -> None:
        if left > 0:
            self._wait(left)
        else:
            self._timeout.reschedule(self._loop.time())
