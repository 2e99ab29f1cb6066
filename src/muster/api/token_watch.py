"""Ends a request that waits or streams, when its token is revoked, expires or is given other rules."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from typing import Self, TypeVar

from muster.api.call import Call
from muster.text.duration import SECOND

Result = TypeVar("Result")

_LONGEST_NAP = 10 * SECOND  # Expiry is by the wall clock, which may be set meanwhile.


class TokenChangedError(Exception):
    pass


class TokenWatch:
    def __init__(self, call: Call) -> None:
        assert call.held
        self._call, self._held = call, call.held
        self._loop = asyncio.get_running_loop()
        self._has_changed = False
        self._waiting: asyncio.Timeout | None = None
        self._pending: asyncio.Handle | None = None
        self._registration = ExitStack()
        self.on_idle_change: Callable[[], None] | None = None  # For a change while no work is under way.

    def __enter__(self) -> Self:
        """Nothing can change before the loop turns, and most reads are answered by then, at no cost."""
        self._pending = self._loop.call_soon(self._begin)
        return self

    def __exit__(self, *_: object) -> None:
        if self._pending:
            self._pending.cancel()
        self._registration.close()

    def _begin(self) -> None:
        door, token = self._call.agent.door, self._call.request.token
        self._registration.enter_context(door.watching(token, self._held, self.look_again))
        self.look_again()
        self._mind_expiry()

    async def unless_changed(self, work: Callable[[], Awaitable[Result]]) -> Result:
        """Raises TokenChangedError, also if the change came in the same commit as the result."""
        if not self._has_changed:
            timeout = asyncio.timeout(None)
            try:
                async with timeout as self._waiting:
                    result = await work()
                if not self._has_changed:
                    return result
            except TimeoutError:
                if not timeout.expired():
                    raise
            finally:
                self._waiting = None
        raise TokenChangedError

    def look_again(self) -> None:
        now_held = self._call.agent.door.at_hand(self._call.request.token)
        if now_held is None or now_held.standing != self._held.standing:
            self._end()

    def _mind_expiry(self) -> None:
        if expiration_time := self._held.standing.expiration_time:
            if (left := expiration_time - self._call.agent.runtime.wall()) > 0:
                self._pending = self._loop.call_later(min(left, _LONGEST_NAP) / SECOND, self._mind_expiry)
            else:
                self._end()

    def _end(self) -> None:
        if self._waiting and not self._has_changed:
            self._waiting.reschedule(self._loop.time())
        elif self.on_idle_change and not self._has_changed:
            self.on_idle_change()
        self._has_changed = True
