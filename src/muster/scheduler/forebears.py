"""Which earlier allocations may hold the ephemeral disk that a replacement is to get."""

from collections.abc import Callable

from muster.model.allocation import Allocation
from muster.model.job import Group

LONGEST_CHAIN = 100
_MOST_TRIED = 8


def keeps_its_disk(group: Group | None) -> bool:
    return group is not None and (group.ephemeral_disk.sticky or group.ephemeral_disk.migrate)


def has_started(allocation: Allocation) -> bool:
    return allocation.report is not None and allocation.report.has_started


def forebears(previous: Allocation | None, find: Callable[[str], Allocation | None]) -> list[Allocation]:
    """The latest first, back to one that has run. One that never started may or may not have got the disk."""
    chain: list[Allocation] = []
    while previous and len(chain) < LONGEST_CHAIN:
        chain.append(previous)
        previous = None if has_started(previous) else find(previous.assignment.previous_id)
    del chain[_MOST_TRIED - 1 : -1]
    return chain
