"""Where each task and thread of this process stands. No variable is looked at."""

import asyncio
import sys
import threading
import traceback
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from types import FrameType
from typing import Any

from muster.host.runtime import in_slices

MAX_STACKS = 500
_MOST_FRAMES = 60
_TASKS_PER_SLICE = 200
_LINKS = (("cr_frame", "cr_await"), ("gi_frame", "gi_yieldfrom"), ("ag_frame", "ag_await"))


def frame_line(frame: FrameType, line: int) -> str:
    return f"{frame.f_globals.get('__name__')}:{line} {frame.f_code.co_qualname}"


async def stacks() -> dict[str, Any]:
    """The outermost frame comes first. Tasks that stand at the same place are counted."""
    tasks = Counter[tuple[str, ...]]()
    async for task in in_slices(asyncio.all_tasks(), _TASKS_PER_SLICE):
        tasks[tuple(islice(_awaiting(task.get_coro()), _MOST_FRAMES))] += 1
    names = {each.ident: each.name for each in threading.enumerate()}
    return {
        "TaskCount": tasks.total(),
        "Tasks": [{"Count": count, "Frames": frames} for frames, count in tasks.most_common(MAX_STACKS)],
        "Threads": [
            {"Name": names.get(ident, ""), "Frames": _calling(frame)}
            for ident, frame in sys._current_frames().items()
        ],
    }


def _awaiting(waiter: object) -> Iterator[str]:
    """A task's own `get_stack` gives only the first frame."""
    while link := next((each for each in _LINKS if getattr(waiter, each[0], None)), None):
        frame = getattr(waiter, link[0])
        yield frame_line(frame, frame.f_lineno)
        waiter = getattr(waiter, link[1])


def _calling(frame: FrameType) -> list[str]:
    return [frame_line(*each) for each in islice(traceback.walk_stack(frame), _MOST_FRAMES)][::-1]
