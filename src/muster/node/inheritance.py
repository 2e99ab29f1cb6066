"""Gives an allocation the ephemeral disk of the one that it replaces."""

from muster.drivers.driver import Progress
from muster.model.assignment import Assignment
from muster.model.job import Group
from muster.node.facilities import Facilities


async def inherit_disk(assignment: Assignment, group: Group, node: Facilities, tell: Progress) -> None:
    """Its own folders are there. It may be cancelled or repeated, and goes on without what it cannot get."""
