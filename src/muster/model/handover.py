"""What a node tells a server whose state comes from a snapshot, and so may lack what the node was told."""

from msgspec import Struct

from muster.model.assignment import Assignment
from muster.model.job import Job


class Handover(Struct, frozen=True, kw_only=True):
    assignments: list[Assignment]  # One for every allocation that it has.
    jobs: list[Job]  # The versions that they and their reports name.
