"""What the catalog has shown. It is a record only: nothing is derived from it."""

from typing import ClassVar, Literal

import msgspec
from msgspec import Struct

from muster.model.instance import InstanceState, ServiceKey
from muster.text.duration import MICROSECOND

_BYTES_PER_WEIGHT = 1024

StateOrNone = Literal[InstanceState, ""]
"""Empty for an instance that does not exist."""


class Point(Struct, frozen=True, array_like=True, gc=False):
    """A place in the cluster's one order of changes."""

    sequence: int
    time: int


class Change(Struct, frozen=True, array_like=True, gc=False):
    """Has all that it takes to undo it. It is stored as an array, so new fields go last."""

    id: str
    job_id: str
    allocation_id: str
    node_id: str
    node_name: str
    address: str
    port: int
    before: StateOrNone
    after: StateOrNone
    was_listed: bool
    is_listed: bool
    cause: str
    moved_from: tuple[str, int] | None = None  # Its address and port before, if they were others.
    is_mirrored: bool = False


class HistoryPage(Struct, frozen=True, kw_only=True, gc=False):
    """Some of what one write changed in one service."""

    namespace: str
    name: str
    previous: Point  # The service had no change between that and the first one here.
    end: Point  # Of the last change here. The others count down from it, and have the same time.
    changes: tuple[Change, ...]
    weight: int  # What it counts for against the limits.

    @property
    def key(self) -> tuple[str, str, int]:
        return (self.namespace, self.name, self.end.sequence)

    @property
    def service_key(self) -> ServiceKey:
        return (self.namespace, self.name)


class HistoryHead(Struct, frozen=True, kw_only=True, omit_defaults=True):
    key: ClassVar[str] = "history"

    start: Point  # Where the record began, went on after a gap, or the clock last went far back.
    forgotten: Point  # No service without a page has had a later change.
    latest: Point
    gap: int = 0  # Before this sequence, any service may have had changes that went unrecorded.

    @classmethod
    def first(cls, now: int) -> "HistoryHead":
        """Counting from the clock puts it past any sequence that a lost store has given out."""
        start = Point(now // MICROSECOND, now)
        return cls(start=start, forgotten=start, latest=start)

    def after_gap(self, now: int) -> "HistoryHead":
        start = Point(max(self.latest.sequence + 1, now // MICROSECOND), now)
        return HistoryHead(start=start, forgotten=self.forgotten, latest=start, gap=start.sequence)


def weight_of(name: str, change: Change) -> int:
    """Outside programs choose ids, names and output, so counting changes alone would bound no bytes."""
    # A page has its service's name twice: in its key too.
    return 1 + len(msgspec.json.encode((name, name, change))) // _BYTES_PER_WEIGHT
