"""Picks and sorts the rows of a table of any size. The loop turns between slices, and the state moves on."""

import asyncio
import heapq
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from muster.api.call import Call
from muster.host.runtime import Slice

Row = TypeVar("Row")

_ROWS_PER_SLICE = 10_000


async def selected(rows: Iterable[Row], where: Callable[[Row], object]) -> list[Row]:
    """Of the rows that are there at the call. `where` must be quick."""
    rows, kept = list(rows), list[Row]()
    for start in range(0, len(rows), _ROWS_PER_SLICE):
        if start:
            await asyncio.sleep(0)
        kept += filter(where, rows[start : start + _ROWS_PER_SLICE])
    return kept


async def ordered(
    rows: Iterable[Row], key: Callable[[Row], Any], *, reverse: bool = False, first: Any = None
) -> Iterator[Row]:
    """From the key `first` on. Slices are merged as the result is read, so a first page costs little."""
    rows, runs = list(rows), []
    for start in range(0, len(rows), _ROWS_PER_SLICE):
        if start:
            await asyncio.sleep(0)
        run = sorted(rows[start : start + _ROWS_PER_SLICE], key=key)
        if first is not None:
            cut = (bisect_right if reverse else bisect_left)(run, first, key=key)
            run = run[:cut] if reverse else run[cut:]
        runs.append(run[::-1] if reverse else run)
    return heapq.merge(*runs, key=key, reverse=reverse)


async def matching(
    call: Call, rows: Iterable[Row], keep: Callable[[Row], bool], limit: int | None = None
) -> list[Row]:
    """The first rows that pass a test that may be slow. `rows` must not be a live view."""
    kept, time_slice = [], Slice(call.agent.runtime)
    for row in rows:
        if keep(row):
            kept.append(row)
            if len(kept) == limit:
                break
        if time_slice.is_over:
            await time_slice.next()
    return kept
