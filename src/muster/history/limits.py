"""Which pages go. A service only ever loses its oldest, so what is left of it has no hole."""

import heapq
from collections.abc import Callable, Collection, Iterator
from itertools import islice, takewhile
from typing import NamedTuple

from msgspec.structs import replace

from muster.model.history import HistoryHead, HistoryPage
from muster.model.instance import ServiceKey
from muster.model.moment import Moment
from muster.state.changes import Changes
from muster.state.history_table import HistoryTable
from muster.state.state import State
from muster.text.duration import HOUR

_PAGES_AT_ONCE = 1000
# Trimming for the cluster looks at every service, so it makes room for many writes at once.
_ROOM = 0.02


class Limits(NamedTuple):
    service: int = 2_000
    cluster: int = 50_000
    age: int = 30 * 24 * HOUR


LIMITS = Limits()


class Trimming:
    """The pages as they will be after one write."""

    def __init__(self, table: HistoryTable, head: HistoryHead) -> None:
        self._table = table
        self._head = head
        self._new: dict[ServiceKey, list[HistoryPage]] = {}
        self._dropped: dict[ServiceKey, int] = {}  # How many of its oldest.
        self._weights: dict[ServiceKey, int] = {}  # Where they differ from the table's.
        self._weight = table.weight
        self._blanks: list[HistoryPage] = []

    def add(self, page: HistoryPage) -> None:
        self._new.setdefault(page.service_key, []).append(page)
        self._weigh(page.service_key, page.weight)

    def drop_oldest(self, service: ServiceKey) -> None:
        self._weigh(service, -self._oldest(service).weight)
        self._dropped[service] = self._dropped.get(service, 0) + 1

    def blank(self, namespaces: Collection[str]) -> None:
        """Whoever gets the name of a deleted namespace learns only from when its history is whole."""
        for service in self._services():
            if service[0] in namespaces:
                last = self._newest(service)
                self._blanks.append(replace(last, previous=last.end, changes=(), weight=1))
                self._drop_all(service)
                self._weight += 1

    def fit(self, limits: Limits, has_instances: Callable[[ServiceKey], bool]) -> None:
        for service in self._new:
            while self._weights[service] > limits.service:
                self.drop_oldest(service)
        if self._weight > limits.cluster:
            target = int(limits.cluster * (1 - _ROOM))
            self._forget_the_departed(target, has_instances)
            self._level(target)

    def changes(self) -> Changes:
        put, delete = [], []
        blanks = {each.service_key: each for each in self._blanks}
        forgotten = self._head.forgotten
        for service in {**self._new, **self._dropped}:
            stored, count = self._table.of(service), self._dropped.get(service, 0)
            put += self._new.get(service, [])[max(count - len(stored), 0) :]
            blank = blanks.get(service)
            delete += [each for each in stored[:count] if not blank or each.key != blank.key]
            if not blank and not self._weights[service]:
                forgotten = max(forgotten, self._newest(service).end, key=lambda each: each.sequence)
        return Changes([*put, *self._blanks, replace(self._head, forgotten=forgotten)], delete)

    def _forget_the_departed(self, target: int, has_instances: Callable[[ServiceKey], bool]) -> None:
        """Names that come and go by the thousand get half of the room. Those longest gone give way."""
        departed = [each for each in self._services() if each not in self._new and not has_instances(each)]
        excess = sum(map(self._weight_of, departed)) - target // 2
        for service in sorted(departed, key=lambda each: self._newest(each).end.sequence):
            if excess <= 0 or self._weight <= target:
                return
            excess -= self._weight_of(service)
            self._drop_all(service)

    def _level(self, target: int) -> None:
        """Always from the service that has most, so a busy one pushes out only its own."""

        def rank(service: ServiceKey) -> tuple[int, int, ServiceKey]:
            return (-self._weight_of(service), self._oldest(service).end.sequence, service)

        heap = list(map(rank, self._services()))
        heapq.heapify(heap)
        while heap and self._weight > target:
            service = heapq.heappop(heap)[2]
            self.drop_oldest(service)
            if self._weights[service]:
                heapq.heappush(heap, rank(service))

    def _services(self) -> list[ServiceKey]:
        return [each for each, weight in (self._table.weights | self._weights).items() if weight]

    def _drop_all(self, service: ServiceKey) -> None:
        while self._weight_of(service):
            self.drop_oldest(service)

    def _oldest(self, service: ServiceKey) -> HistoryPage:
        stored, number = self._table.of(service), self._dropped.get(service, 0)
        return stored[number] if number < len(stored) else self._new[service][number - len(stored)]

    def _newest(self, service: ServiceKey) -> HistoryPage:
        return (self._new.get(service) or self._table.of(service))[-1]

    def _weight_of(self, service: ServiceKey) -> int:
        return self._weights.get(service, self._table.weights.get(service, 0))

    def _weigh(self, service: ServiceKey, gain: int) -> None:
        self._weights[service] = self._weight_of(service) + gain
        self._weight += gain


def collect_history(state: State, moment: Moment, limits: Limits = LIMITS) -> Changes:
    """Some of what is too old: repeat it until it changes nothing."""
    table, oldest = state.history, moment.time - limits.age

    def expired() -> Iterator[HistoryPage]:
        for service in table.weights:
            yield from takewhile(lambda page: page.end.time < oldest, table.of(service))

    if not (pages := list(islice(expired(), _PAGES_AT_ONCE))):
        return Changes()
    trimming = Trimming(table, state.history_heads[HistoryHead.key])
    for page in pages:
        trimming.drop_oldest(page.service_key)
    return trimming.changes()
