"""The clock, randomness and threads of a server or a node, handed in so that they can be simulated."""

import asyncio
import random
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol, TypeVar

from muster.model.moment import Random
from muster.text.duration import SECOND

Result = TypeVar("Result")


class Runtime(Protocol):
    random: Random  # For ids, ports and jitter. Never for secrets.

    def wall(self) -> int:
        """Nanoseconds since 1970. It may jump."""

    def steady(self) -> int:
        """Nanoseconds that never jump, and that keep counting across a restart of the agent."""

    async def offload(self, work: Callable[[], Result]) -> Result:
        """Run something slow without holding up the loop."""


class SystemRuntime:
    def __init__(self) -> None:
        self.random: Random = random.Random()

    def wall(self) -> int:
        return time.time_ns()

    def steady(self) -> int:
        return time.monotonic_ns()

    async def offload(self, work: Callable[[], Result]) -> Result:
        return await asyncio.to_thread(work)


async def sleep(nanoseconds: int) -> None:
    await asyncio.sleep(nanoseconds / SECOND)


async def wait_and_clear(event: asyncio.Event, timeout_ns: int | None = None) -> None:
    """Return when the event is set or the time is up, whichever is first."""
    with suppress(TimeoutError):
        async with asyncio.timeout(None if timeout_ns is None else timeout_ns / SECOND):
            await event.wait()
    event.clear()
