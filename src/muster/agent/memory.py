"""Keeps an agent small, and keeps Python's cycle collector from stopping a large server again and again.

Records have no cycles, and go when the last reference does. Yet a full collection visits them all, and
Python starts one whenever the heap has grown by a quarter.
"""

import ctypes
import gc

from muster.host.runtime import sleep
from muster.text.duration import MINUTE

FULL_COLLECTION_INTERVAL = 15 * MINUTE
# Between two collections. Those that replace others do not count, and a large server has many times more.
_NEW_OBJECTS = 1000
_M_ARENA_MAX = -8


def share_one_heap() -> None:
    """Before any thread starts. glibc would give each a heap, and each would grow to its own peak."""
    if set_option := getattr(ctypes.CDLL(None), "mallopt", None):
        set_option(_M_ARENA_MAX, 1)


async def tend_memory() -> None:
    """Sets aside what the heap grows by, and only now and then looks at that for cycles too."""
    thresholds = gc.get_threshold()
    gc.freeze()
    gc.set_threshold(_NEW_OBJECTS)
    gc.callbacks.append(_set_growth_aside)
    try:
        while True:
            await sleep(FULL_COLLECTION_INTERVAL)
            gc.unfreeze()
            gc.collect()
            gc.freeze()
            return_free_pages()
    finally:
        gc.callbacks.remove(_set_growth_aside)
        gc.set_threshold(*thresholds)


def _set_growth_aside(phase: str, details: dict[str, int]) -> None:
    if phase == "stop" and (details["generation"] or details["collected"] < _NEW_OBJECTS // 10):
        gc.freeze()


def return_free_pages() -> None:
    """glibc keeps those that lie between others that are in use. Other C libraries lack the call."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
