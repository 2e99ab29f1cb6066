"""Holds a new allocation back until those that are leaving have made way for it.

The scheduler counts a stopped allocation's room as free at once. This is what keeps that safe.
"""

from collections.abc import Collection

from muster.lifecycle.run import AllocationRun
from muster.model.assignment import Assignment
from muster.model.node import Capacity


def obstacle(assignment: Assignment, occupants: Collection[AllocationRun], capacity: Capacity) -> str:
    """Why the allocation may not start yet, or "". The occupants are the admitted, unfinished ones."""
    leaving = [run.assignment for run in occupants if run.ending]
    if not leaving:
        return ""
    ports = {port.value for port in assignment.ports}
    for other in leaving:
        if other.id == assignment.previous_id:
            return f"it waits for allocation {other.id[:8]}, which it replaces, to end"
        if shared := ports & {port.value for port in other.ports}:
            return f"it waits for allocation {other.id[:8]} to give up port {min(shared)}"
    if dimension := capacity.exceeded_by(sum((run.assignment.size for run in occupants), assignment.size)):
        return f"it waits for allocations that are being stopped to give up their {dimension}"
    return ""
