"""Keeps Python's cycle collector from stopping a large server again and again.

Records have no cycles, and go when the last reference does. Yet a full collection visits them all, and
Python starts one whenever the heap has grown by a quarter.
"""

import gc

from muster.host.runtime import sleep
from muster.text.duration import MINUTE

_OLDEST = 2
_THRESHOLDS = (2000, 4, 4)  # So that a collection of all that is not set aside takes a few milliseconds.
FULL_COLLECTION_INTERVAL = 15 * MINUTE


async def tend_memory() -> None:
    """Sets aside what has survived every generation, and only now and then looks at that for cycles too."""
    thresholds = gc.get_threshold()
    gc.freeze()
    gc.set_threshold(*_THRESHOLDS)
    gc.callbacks.append(_set_survivors_aside)
    try:
        while True:
            await sleep(FULL_COLLECTION_INTERVAL)
            gc.unfreeze()
            gc.collect()
    finally:
        gc.callbacks.remove(_set_survivors_aside)
        gc.set_threshold(*thresholds)


def _set_survivors_aside(phase: str, details: dict[str, int]) -> None:
    if phase == "stop" and details["generation"] == _OLDEST:
        gc.freeze()
