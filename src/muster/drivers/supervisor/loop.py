"""A minimal event loop. asyncio would double the memory that every fork has to copy."""

import heapq
import selectors
import time
from collections.abc import Callable

_LONGEST_WAIT_NS = 60_000_000_000

Callback = Callable[[], object]


class Timer:
    def __init__(self, due_ns: int, callback: Callback) -> None:
        self.due_ns = due_ns
        self.callback: Callback | None = callback

    def __lt__(self, other: "Timer") -> bool:
        return self.due_ns < other.due_ns

    def cancel(self) -> None:
        self.callback = None


class Loop:
    def __init__(self) -> None:
        self._selector = selectors.DefaultSelector()
        self._timers: list[Timer] = []

    def watch(self, descriptor: int, callback: Callback, *, also_writable: bool = False) -> None:
        self.unwatch(descriptor)
        events = selectors.EVENT_READ | (selectors.EVENT_WRITE if also_writable else 0)
        self._selector.register(descriptor, events, callback)

    def unwatch(self, descriptor: int) -> None:
        """Call this before closing: a child that has not executed yet keeps the file in the kernel's set."""
        if descriptor in self._selector.get_map():
            self._selector.unregister(descriptor)

    def after(self, delay_ns: int, callback: Callback) -> Timer:
        timer = Timer(time.monotonic_ns() + delay_ns, callback)
        heapq.heappush(self._timers, timer)
        return timer

    def turn(self) -> None:
        """Wait, and then give each ready descriptor and each due timer one call."""
        wait_ns = self._timers[0].due_ns - time.monotonic_ns() if self._timers else _LONGEST_WAIT_NS
        for key, _ in self._selector.select(min(wait_ns, _LONGEST_WAIT_NS) / 1e9):
            # An earlier callback may have closed it, and the number may mean another file by now.
            if self._selector.get_map().get(key.fd) is key:
                key.data()
        now = time.monotonic_ns()
        while self._timers and self._timers[0].due_ns <= now:
            if callback := heapq.heappop(self._timers).callback:
                callback()
