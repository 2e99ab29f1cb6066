"""Requests with streamed replies, in both directions, beside the reports on one link."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager
from itertools import count

import structlog

from muster.rpc.link import Link
from muster.rpc.messages import Call, CallCancel, CallCredit, CallEnd, CallMessage, CallReply
from muster.rpc.requests import Reply, Request

Replies = AsyncGenerator[Reply, None]
Handler = Callable[[Request], Replies]

# A slow reader holds up only its own call, and a report never queues behind more than this many replies.
_REPLIES_IN_FLIGHT = 4

log = structlog.get_logger()


class CallError(Exception):
    """A request failed. The message is for the user."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status  # As in HTTP.


class Calls:
    def __init__(self, link: Link, handler: Handler) -> None:
        self._link = link
        self._handler = handler
        self._ids = count(1)
        self._is_open = True
        self._outgoing: dict[int, asyncio.Queue[CallReply | CallEnd]] = {}
        self._incoming: dict[int, tuple[asyncio.Task[None], asyncio.Semaphore]] = {}

    async def call(self, request: Request) -> Replies:
        """Raises CallError. Closing the generator cancels the request."""
        if not self._is_open:
            raise CallError(503, self._lost)
        call_id = next(self._ids)
        self._outgoing[call_id] = queue = asyncio.Queue[CallReply | CallEnd]()
        try:
            self._link.send(Call(call_id, request))
            while isinstance(message := await queue.get(), CallReply):
                yield message.reply
                self._link.send(CallCredit(call_id))
        except BaseException:
            self._link.send(CallCancel(call_id))
            raise
        finally:
            del self._outgoing[call_id]
        if message.status != 200:
            raise CallError(message.status, message.error)

    def handle(self, message: CallMessage) -> None:
        if isinstance(message, CallReply | CallEnd):
            if queue := self._outgoing.get(message.id):
                queue.put_nowait(message)
        elif message.id in self._incoming:
            task, credit = self._incoming[message.id]
            if isinstance(message, CallCredit):
                credit.release()
            else:
                task.cancel()
        elif isinstance(message, Call):
            credit = asyncio.Semaphore(_REPLIES_IN_FLIGHT)
            task = asyncio.create_task(self._serve(message, credit))
            self._incoming[message.id] = (task, credit)
            task.add_done_callback(lambda _: self._incoming.pop(message.id))

    async def close(self) -> None:
        self._is_open = False
        for call_id, queue in self._outgoing.items():
            queue.put_nowait(CallEnd(call_id, 503, self._lost))
        tasks = [task for task, _ in self._incoming.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    @property
    def _lost(self) -> str:
        return f"the connection with {self._link.peer} was lost"

    async def _serve(self, call: Call, credit: asyncio.Semaphore) -> None:
        try:
            async with aclosing(self._handler(call.request)) as replies:
                async for reply in replies:
                    await credit.acquire()
                    self._link.send(CallReply(call.id, reply))
        except CallError as error:
            self._link.send(CallEnd(call.id, error.status, str(error)))
        except Exception:
            log.exception("A request failed", request=type(call.request).__name__)
            self._link.send(CallEnd(call.id, 500, "internal error; see the agent's log"))
        else:
            self._link.send(CallEnd(call.id))


@asynccontextmanager
async def calls_over(link: Link, handler: Handler) -> AsyncIterator[Calls]:
    calls = Calls(link, handler)
    try:
        yield calls
    finally:
        await calls.close()
