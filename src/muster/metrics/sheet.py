"""One collection's rows, and what a reader is given of them."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import cache

from muster.host.timings import Timings
from muster.metrics.series import Metric, Row
from muster.metrics.settings import TelemetrySettings

MAX_SERIES = 100_000  # Of those that name a service, a job or a task, in one answer.

_OMITTED = Metric("muster.scrape.omitted_series", "Series that this answer lacks, for its limit.")


class Sheet:
    def __init__(self, settings: TelemetrySettings, host: str, time: int) -> None:
        self.time = time
        self._host = {} if settings.disable_hostname else {"host": host}
        self._is_filtering = bool(settings.prefixes) or not settings.filter_default
        self._publishes: Callable[[str], bool] = cache(settings.publishes)
        self._general: list[Row] = []
        self._named: list[Row] = []
        self.namespaces: set[str] = set()

    def add(self, row: Row) -> None:
        if not (row := self._published(row)).values:
            return
        if row.values[0][0].name.startswith("nomad."):
            row = Row({**row.labels, **self._host}, row.values, row.namespace)
        if row.namespace is None:
            # Timings go on, and all who share this sheet must be given the same.
            values = [
                (key, deepcopy(each) if isinstance(each, Timings) else each) for key, each in row.values
            ]
            self._general.append(Row(row.labels, values))
        else:
            self._named.append(row)
            self.namespaces.add(row.namespace)

    def rows_for(self, namespaces: frozenset[str], limit: int = MAX_SERIES) -> Iterator[Row]:
        """Those that were added first are kept. What is hidden counts for nothing, not even as omitted."""
        yield from self._general
        omitted = 0
        for row in self._named if namespaces else ():
            if row.namespace not in namespaces:
                yield Row()
            elif omitted or len(row.values) > limit:
                omitted += len(row.values)
                yield Row()
            else:
                limit -= len(row.values)
                yield row
        yield self._published(Row({}, [(_OMITTED, omitted)]))

    def _published(self, row: Row) -> Row:
        if not self._is_filtering:
            return row
        return row._replace(values=[each for each in row.values if self._publishes(each[0].name)])
