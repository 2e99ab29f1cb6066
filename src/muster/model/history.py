"""What the catalog has shown. It is a record only: nothing is derived from it."""

from typing import ClassVar, Literal

from msgspec import Struct

from muster.model.instance import InstanceState, ServiceKey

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


class HistoryHead(Struct, frozen=True, kw_only=True):
    key: ClassVar[str] = "history"

    start: Point  # Where the record began, or where the clock last went far back.
    forgotten: Point  # No service without a page has had a later change.
    latest: Point


def weight_of(name: str, change: Change) -> int:
    """Outside programs choose ids and names, so counting changes alone would bound no memory."""
    texts = (name, change.id, change.job_id, change.node_name, change.address, change.cause)
    return 1 + sum(map(len, texts)) // _BYTES_PER_WEIGHT
