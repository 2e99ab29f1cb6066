"""Reads one direction of a conversation while the other is being written."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from typing import TypeVar

Item = TypeVar("Item")


async def alongside(
    receive: Callable[[], Awaitable[Item]], send_all: Callable[[], Awaitable[None]]
) -> AsyncGenerator[Item, None]:
    """Yields what `receive` gives, until it is closed or either side raises.

    A TaskGroup would not do: around a `yield`, it cancels whatever the reader happens to be doing.
    """
    sending = asyncio.ensure_future(send_all())
    receiving = None
    try:
        while True:
            receiving = asyncio.ensure_future(receive())
            await asyncio.wait((receiving, sending), return_when=asyncio.FIRST_COMPLETED)
            if sending.done():
                sending.result()
            yield await receiving
    finally:
        tasks = [task for task in (sending, receiving) if task]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
