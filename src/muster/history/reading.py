"""A service's past: its instances of now, with the later changes undone.

So there is no copy of an earlier catalog that trimming would have to move along.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from muster.history.recording import node_name_of
from muster.model.history import Change, HistoryHead, HistoryPage, Point
from muster.model.instance import ServiceKey
from muster.state.catalog_index import CatalogIndex
from muster.state.state import State


class Sighting(NamedTuple):
    id: str
    job_id: str
    allocation_id: str
    node_id: str
    node_name: str
    address: str
    port: int
    state: str
    is_listed: bool
    is_mirrored: bool


class Dated(NamedTuple):
    sequence: int
    time: int
    change: Change


class Past:
    """Holds for one unchanging state. Changes come oldest first."""

    def __init__(self, state: State, catalog: CatalogIndex, service: ServiceKey, now: int) -> None:
        self._state, self._catalog, self._service = state, catalog, service
        self._pages = pages = state.history.of(service)
        # A follower of a leader that keeps no history has no head.
        unknown = Point(0, now)
        head = state.history_heads.get(HistoryHead.key) or HistoryHead(
            start=unknown, forgotten=unknown, latest=unknown
        )
        self._start, self._gap = head.start, head.gap
        self._lost = lost = pages[0].previous if pages else head.forgotten
        self.begins = (lost if lost.sequence > head.start.sequence else head.start).time
        self.sequence = head.latest.sequence
        self.now = max(now, head.latest.time)

    def lacks_any_after(self, sequence: int) -> bool:
        return sequence < max(self._lost.sequence, self._gap)

    def changes_after(self, sequence: int) -> list[Dated]:
        found = self._latest(lambda page: page.end.sequence > sequence)
        return [each for each in found if each.sequence > sequence]

    def changes_since(self, time: int) -> list[Dated]:
        """Those at that very time too. Times from before the start are by another clock."""
        start = self._start
        return self._latest(
            lambda page: page.end.time >= time and (page.end.sequence > start.sequence or time < start.time)
        )

    def instances_before(self, changes: Sequence[Dated]) -> list[Sighting]:
        """`changes` must reach to the present."""
        found = {_slot(each): each for each in self._present()}
        for _, _, change in reversed(changes):
            was = Sighting(
                change.id,
                change.job_id,
                change.allocation_id,
                change.node_id,
                change.node_name,
                *(change.moved_from or (change.address, change.port)),
                change.before,
                change.was_listed,
                change.is_mirrored,
            )
            found[_slot(was)] = was
        return [found[slot] for slot in sorted(found) if found[slot].state]

    def _latest(self, is_wanted: Callable[[HistoryPage], bool]) -> list[Dated]:
        return [
            Dated(sequence, page.end.time, change)
            for page in reversed(list(takewhile(is_wanted, reversed(self._pages))))
            for sequence, change in enumerate(page.changes, page.end.sequence - len(page.changes) + 1)
        ]

    def _present(self) -> Iterator[Sighting]:
        for each in self._catalog.instances(self._service, "all"):
            entry = each.entry
            yield Sighting(
                entry.id,
                entry.job_id,
                entry.allocation_id,
                entry.node_id,
                node_name_of(self._state, each),
                entry.address,
                entry.port,
                each.state,
                each.is_listed,
                each.is_mirrored,
            )


def _slot(instance: Sighting) -> tuple[str, str, bool]:
    """An outside service's id is unique only on its host, whose name a real Consul's node may have too."""
    return (instance.id, "" if instance.allocation_id else instance.node_name.lower(), instance.is_mirrored)
