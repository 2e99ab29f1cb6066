"""Holds a new allocation back until those that are leaving have made way for it.

The scheduler counts a stopped allocation's room as free at once. This is what keeps that safe.
"""

from muster.lifecycle.run import AllocationRun
from muster.model.assignment import Assignment
from muster.model.node import Capacity

_Claim = str | tuple[str, str, str, int]
"""A port or a core, in words, or a slot of a group of a job."""


class Occupancy:
    """What the admitted, unfinished allocations hold. Every question to it takes constant time."""

    def __init__(self, capacity: Capacity) -> None:
        self._capacity = capacity
        self._used = Capacity()
        self._occupants: set[str] = set()
        self._leaving: dict[_Claim, dict[str, None]] = {}  # The ids of those that hold it and are leaving.

    def note(self, run: AllocationRun) -> None:
        assignment = run.assignment
        occupies = run.is_admitted and not run.is_finished
        if occupies != (assignment.id in self._occupants):
            self._occupants ^= {assignment.id}
            self._used += assignment.size if occupies else -assignment.size
        if not run.ending:
            return
        for claim in _claims(assignment):
            holders = self._leaving.setdefault(claim, {})
            if occupies:
                holders[assignment.id] = None
            else:
                holders.pop(assignment.id, None)
            if not holders:
                del self._leaving[claim]

    def obstacle(self, assignment: Assignment) -> str:
        """Why the allocation may not start yet, or ""."""
        for claim in _claims(assignment):
            for holder in self._leaving.get(claim, ()):
                what = f" to give up {claim}" if isinstance(claim, str) else ", which it replaces, to end"
                return f"it waits for allocation {holder[:8]}{what}"
        if self._leaving and (dimension := self._capacity.exceeded_by(self._used + assignment.size)):
            return f"it waits for allocations that are being stopped to give up their {dimension}"
        return ""


def _claims(assignment: Assignment) -> list[_Claim]:
    """The slot, and not `previous_id`: after two quick updates, the one that still runs is two back."""
    slot = (*assignment.job_key, assignment.group, assignment.slot)
    cores = (f"core {core}" for own in assignment.cores.values() for core in own)
    return [slot, *(f"port {port.value}" for port in assignment.ports), *cores]
