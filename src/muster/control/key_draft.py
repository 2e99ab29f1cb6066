"""Gathers one decision's writes to keys, and keeps the record of deletions that indexes rest on."""

from operator import attrgetter

from muster.model.key_value import DeletedKey, KeyFloor, KeyValue
from muster.model.moment import Moment
from muster.state.changes import Changes, Record
from muster.state.state import State

MAX_DELETED_KEYS = 10_000  # Past that, only the newest half is remembered.


class KeyDraft:
    def __init__(self, state: State, moment: Moment) -> None:
        self.state, self.moment = state, moment
        self._written: dict[str, KeyValue] = {}
        self._deleted: dict[str, KeyValue] = {}  # Only those that the state has.
        self._emptied: list[str] = []  # Prefixes under which all of the state's keys have been dealt with.

    def get(self, key: str) -> KeyValue | None:
        return self._written.get(key) or (None if key in self._deleted else self.state.key_values.get(key))

    def under(self, prefix: str) -> list[KeyValue]:
        stored = () if prefix.startswith(tuple(self._emptied)) else self.state.key_values.under(prefix)
        found = {each.key: each for each in stored if each.key not in self._deleted}
        found |= {key: each for key, each in self._written.items() if key.startswith(prefix)}
        return sorted(found.values(), key=attrgetter("key"))

    def put(self, record: KeyValue) -> None:
        self._deleted.pop(record.key, None)
        self._written[record.key] = record

    def delete(self, key: str) -> None:
        self._written.pop(key, None)
        if stored := self.state.key_values.get(key):
            self._deleted[key] = stored

    def delete_under(self, prefix: str) -> None:
        for each in self.under(prefix):
            self.delete(each.key)
        self._emptied.append(prefix)

    def changes(self) -> Changes:
        remembered = self.state.deleted_keys
        put: list[Record] = [*self._written.values()]
        delete: list[Record] = [*self._deleted.values(), *filter(None, map(remembered.get, self._written))]
        fresh = [DeletedKey(key=key, index=self.moment.index) for key in self._deleted]
        if len(remembered) + len(fresh) > MAX_DELETED_KEYS:
            by_age = [*sorted(remembered, key=attrgetter("index")), *fresh]
            floor = by_age[-MAX_DELETED_KEYS // 2 - 1].index
            put.append(KeyFloor(index=floor))
            delete += [each for each in remembered if each.index <= floor]
            fresh = [each for each in fresh if each.index > floor]
        return Changes([*put, *fresh], delete)
