"""The history's pages, in order for each service, and what they weigh."""

from bisect import bisect_left, insort
from collections.abc import Sequence
from operator import attrgetter

from muster.model.history import HistoryPage
from muster.model.instance import ServiceKey
from muster.state.table import Table

_SEQUENCE = attrgetter("end.sequence")


class HistoryTable(Table[tuple[str, str, int], HistoryPage]):
    def __init__(self, name: str) -> None:
        super().__init__(name, HistoryPage)
        self._pages: dict[ServiceKey, list[HistoryPage]] = {}
        self.weights: dict[ServiceKey, int] = {}
        self.weight = 0

    def of(self, service: ServiceKey) -> Sequence[HistoryPage]:
        """Oldest first. A live view: copy it before awaiting."""
        return self._pages.get(service, ())

    def set(self, key: tuple[str, str, int], row: HistoryPage | None) -> None:
        service, old = key[:2], self.get(key)
        pages = self._pages.setdefault(service, [])
        if old:
            del pages[bisect_left(pages, key[2], key=_SEQUENCE)]
        if row:
            insort(pages, row, key=_SEQUENCE)
        gain = (row.weight if row else 0) - (old.weight if old else 0)
        self.weight += gain
        self.weights[service] = self.weights.get(service, 0) + gain
        if not pages:
            del self._pages[service], self.weights[service]
        super().set(key, row)
