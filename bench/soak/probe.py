"""Runs in each agent and supervisor. On SIGUSR2, it collects cycles and writes down what is left."""

import gc
import json
import os
import re
import signal
import sys
import weakref
from collections import Counter, deque
from functools import _lru_cache_wrapper, cache
from pathlib import Path


def _by_type(objects, label=""):
    counts = Counter(map(type, objects))
    return {f"{kind.__module__}.{kind.__qualname__}{label}": count for kind, count in counts.items()}


def _collect():
    """Returns what only the cycle collector could free."""
    gc.unfreeze()
    gc.set_debug(gc.DEBUG_SAVEALL)
    gc.collect()
    gc.set_debug(0)
    found = _by_type(gc.garbage, " in a cycle")
    gc.garbage.clear()
    gc.unfreeze()  # An agent freezes its heap after each collection.
    gc.collect()
    gc.unfreeze()
    return found


def _empty_bounded_caches():
    """Python itself bounds these. An `lru_cache` with no `maxsize` stays, and counts."""
    sys._clear_type_cache()
    re.purge()
    for each in gc.get_objects():
        if type(each) is _lru_cache_wrapper and each.cache_info().maxsize is not None:
            each.cache_clear()


def _count_entries(everything):
    entries, untracked = 0, set()
    for each in everything:
        if isinstance(each, dict | list | set | deque):
            entries += len(each)
        # The collector does not list a dict that holds only numbers and texts.
        for part in gc.get_referents(each):
            if type(part) is dict and not gc.is_tracked(part) and id(part) not in untracked:
                untracked.add(id(part))
                entries += len(part)
    return entries


def _count(cycles):
    _empty_bounded_caches()
    _collect()
    blocks, everything = sys.getallocatedblocks(), gc.get_objects()
    # sqlite3 drops its references to closed cursors 200 at a time, which would blur both counts by as much.
    dead = sum(type(each) is weakref.ref and each() is None for each in everything)
    return {
        "blocks": blocks - dead,
        "entries": _count_entries(everything) - dead,
        "in cycles": sum(cycles.values()),
        "types": _by_type(everything) | cycles,
    }


@cache
def _age_interned_names():
    """Python doubles their table once, by 940 kB, when enough have come and gone. pathlib interns ids."""
    for number in range(30_000):
        sys.intern(f"passing-{number}")


def _report(*_):
    gc.disable()
    _age_interned_names()
    path, cycles = Path(__file__).with_name(f"{os.getpid()}.new"), _collect()
    asyncio = sys.modules.get("asyncio")  # A supervisor has none.
    tasks = {"tasks": len(asyncio.all_tasks())} if asyncio else {}
    # In a copy of the process: counting takes megabytes, of which the allocator may keep any.
    if not (copy := os.fork()):
        try:
            path.write_text(json.dumps(_count(cycles) | tasks))
        finally:
            os._exit(0)
    os.waitpid(copy, 0)
    gc.freeze()
    gc.enable()
    path.rename(path.with_suffix(".json"))


signal.signal(signal.SIGUSR2, _report)
