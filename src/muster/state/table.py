"""Frozen records by key, with secondary indexes."""

from collections.abc import Callable, Collection, Hashable, Iterator
from operator import attrgetter
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)
Row = TypeVar("Row")


class Table(Generic[Key, Row]):
    def __init__(
        self,
        name: str,
        row_type: type[Row],
        *,
        key: Callable[[Row], Key] = attrgetter("key"),
        **groupings: Callable[[Row], Hashable],
    ) -> None:
        self.name = name  # Part of the stored format.
        self.row_type = row_type
        self.key_of = key
        self.index = 1  # Of the latest change to any row.
        self._rows: dict[Key, Row] = {}
        self._groupings = groupings
        self._groups: dict[str, dict[Hashable, dict[Key, Row]]] = {name: {} for name in groupings}

    def __getitem__(self, key: Key) -> Row:
        return self._rows[key]

    def __contains__(self, key: Key) -> bool:
        return key in self._rows

    def __iter__(self) -> Iterator[Row]:
        return iter(self._rows.values())

    def __len__(self) -> int:
        return len(self._rows)

    def get(self, key: Key) -> Row | None:
        return self._rows.get(key)

    def by(self, grouping: str, value: Hashable) -> Collection[Row]:
        """The rows for which the named grouping gives this value. A live view: copy it before awaiting."""
        return self._groups[grouping].get(value, {}).values()

    def set(self, key: Key, row: Row | None) -> None:
        """Only State.apply calls this. None deletes."""
        old = self._rows.get(key)
        for name, group_of in self._groupings.items():
            groups = self._groups[name]
            if old is not None and (row is None or group_of(row) != group_of(old)):
                del groups[group_of(old)][key]
                if not groups[group_of(old)]:
                    del groups[group_of(old)]
            if row is not None:
                groups.setdefault(group_of(row), {})[key] = row
        if row is None:
            self._rows.pop(key, None)
        else:
            self._rows[key] = row
