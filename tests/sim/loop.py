"""Virtual time, and an asyncio loop for each simulated process. Nothing here waits for the real world."""

import asyncio
import sys
from heapq import heappop, heappush
from itertools import count

from muster.text.duration import SECOND

TURN = 20_000  # What a turn of a loop costs in nanoseconds, so that a message can arrive between two.
_MOST_CANCELLATIONS = 100


class Handle:
    __slots__ = ("arguments", "callback", "context")

    def __init__(self, callback, arguments, context=None):
        self.callback, self.arguments, self.context = callback, arguments, context

    def cancel(self):
        self.callback = self.arguments = None


class _Task(asyncio.Task):
    """A TaskGroup cancels its tasks in the order of a set, which must not depend on their addresses."""

    def __init__(self, coroutine, loop, context):
        self.number = next(loop.clock.numbers)
        super().__init__(coroutine, loop=loop, name="task", context=context)

    def __hash__(self):
        return self.number


class Clock:
    """Runs the processes in turns. When none has anything to do, it leaps to the next timer."""

    def __init__(self, on_error):
        self.now = 0
        self.turns = 0
        self.numbers = count()
        self.is_stopped = False
        self.on_error = on_error
        self.processes = []
        self.runnable = []
        self._timers = []

    def after(self, delay, callback, *arguments):
        """For what happens outside every process, and so is held up by none."""
        return self.schedule(self.now + delay, None, Handle(callback, arguments))

    def schedule(self, time, process, handle):
        heappush(self._timers, (time, next(self.numbers), process, handle))
        return handle

    def run(self, most_turns):
        timers, hooks = self._timers, sys.get_asyncgen_hooks()
        try:
            while not self.is_stopped and self.turns < most_turns and (timers or self.runnable):
                self.now = now = self.now + TURN if self.runnable else max(self.now, timers[0][0])
                while timers and timers[0][0] <= now:
                    _, _, process, handle = heappop(timers)
                    if handle.callback and process:
                        process.post(handle)
                    elif handle.callback:
                        handle.callback(*handle.arguments)
                batch, self.runnable = self.runnable, []
                self.turns += len(batch)
                for process in batch:
                    process.turn()
        finally:
            asyncio._set_running_loop(None)
            sys.set_asyncgen_hooks(*hooks)

    def dismantle(self):
        """Unwinds every task, of dead processes too. The collector would do so in a later seed."""
        self.on_error, self.schedule = lambda *_: None, lambda _time, _process, handle: handle
        self._timers.clear()
        for _ in range(_MOST_CANCELLATIONS):
            if not (tasks := [task for process in self.processes for task in process.tasks]):
                return
            for process in self.processes:
                process.after_turn, process.is_dead = None, False  # One may die again as it unwinds.
                process.thaw()
            for task in tasks:
                task.cancel()
            self.is_stopped = False
            self.run(self.turns + 10_000)
        raise RuntimeError(f"these tasks do not end when they are cancelled: {tasks}")


class Process(asyncio.AbstractEventLoop):
    """A dead one is never run again, and keeps its tasks, so that none of their `finally` blocks runs."""

    def __init__(self, clock, name):
        self.clock = clock
        self.name = name
        self.tasks = {}
        self.is_dead = False
        self.is_frozen = False
        self.after_turn = None
        self._ready = []
        clock.processes.append(self)

    @property
    def is_awake(self):
        return not (self.is_dead or self.is_frozen)

    def thaw(self):
        self.is_frozen = False
        self.clock.runnable.append(self)

    def post(self, handle):
        if not self._ready:
            self.clock.runnable.append(self)
        self._ready.append(handle)
        return handle

    def turn(self):
        if self.is_dead or self.is_frozen:
            return
        asyncio._set_running_loop(self)
        sys.set_asyncgen_hooks(None, self._close_generator)
        batch, self._ready = self._ready, []
        for handle in batch:
            try:
                if handle.callback and handle.context is not None:
                    handle.context.run(handle.callback, *handle.arguments)
                elif handle.callback:
                    handle.callback(*handle.arguments)
            except Exception as error:
                self.clock.on_error(self.name, error)
        if self.after_turn:
            self.after_turn()

    def _close_generator(self, generator):
        if not self.clock.is_stopped:
            self.create_task(generator.aclose())

    def time(self):
        return self.clock.now / SECOND

    def call_soon(self, callback, *arguments, context=None):
        return self.post(Handle(callback, arguments, context))

    call_soon_threadsafe = call_soon

    def call_later(self, delay, callback, *arguments, context=None):
        time = self.clock.now + int(delay * SECOND) + 1
        return self.clock.schedule(time, self, Handle(callback, arguments, context))

    def call_at(self, when, callback, *arguments, context=None):
        return self.clock.schedule(int(when * SECOND) + 1, self, Handle(callback, arguments, context))

    def create_future(self):
        return asyncio.Future(loop=self)

    def create_task(self, coro, *, name=None, context=None):
        task = _Task(coro, self, context)
        self.tasks[task] = None
        task.add_done_callback(self.tasks.pop)
        return task

    def get_debug(self):
        return False

    def call_exception_handler(self, context):
        self.clock.on_error(self.name, context.get("exception") or RuntimeError(context["message"]))


def resolve(future, result=None):
    """Its waiter may have given up meanwhile."""
    if future.done():
        return
    if isinstance(result, Exception):
        future.set_exception(result)
        future.exception()
    else:
        future.set_result(result)
