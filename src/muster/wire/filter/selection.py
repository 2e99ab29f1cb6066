"""Finds what a selector names in a row."""

from collections.abc import Iterator, Mapping
from enum import Enum
from typing import Any

from muster.text.suggest import did_you_mean
from muster.wire.decode import printable
from muster.wire.filter.fields import FREE_FORM, MAPS, MAPS_UNLESS_LISTS
from muster.wire.filter.limits import MAX_STEPS_PER_ROW
from muster.wire.filter.syntax import Path, invalid, spell

LISTS = (list, tuple)
OBJECTS = (dict, Mapping)  # The first is quick to check.

OMITTED = object()
"""A field left out for being empty: it equals "", 0 and false. None, a missing key, equals nothing."""


class Keys(Enum):
    """What the keys of an object are."""

    FIELDS = 1
    DATA = 2
    DATA_THROUGHOUT = 3


Found = tuple[Any, Keys]

_KEYS = dict.fromkeys(MAPS, Keys.DATA) | dict.fromkeys(FREE_FORM, Keys.DATA_THROUGHOUT)


class Scope:
    """The test of one row."""

    __slots__ = ("_omitted", "_row", "_steps_left", "bound")

    def __init__(self, row: Mapping[str, Any], omitted: frozenset[str]) -> None:
        self._row = row
        self._omitted = omitted
        self._steps_left = MAX_STEPS_PER_ROW
        self.bound: dict[str, Found] = {}  # By `any` and `all`.

    def spend(self, steps: int) -> None:
        self._steps_left -= steps
        if self._steps_left < 0:
            raise invalid(f"it takes more than {MAX_STEPS_PER_ROW:,} steps for one row")

    def select(self, path: Path) -> list[Found]:
        """One value, or one for each item of the lists that the path passes through."""
        self.spend(1)
        if path[0] in self.bound:
            return self._follow(*self.bound[path[0]], path, 1)
        return self._follow(self._row, Keys.FIELDS, path, 0)

    def entries(self, path: Path) -> Iterator[tuple[Found, Found, bool]]:
        """The index or key of each entry of a collection, its value, and whether it is a map's."""
        for collection, keys in self.select(path):
            if collection is None or collection is OMITTED:
                continue
            is_map = isinstance(collection, OBJECTS)
            if not is_map and not isinstance(collection, LISTS):
                raise invalid(
                    f"any and all need a list or a map, and {spell(path)} is {describe(collection)}"
                )
            for key, value in collection.items() if is_map else enumerate(collection):
                self.spend(1)
                yield (key, Keys.FIELDS), (value, _inside(keys)), is_map

    def _follow(self, value: Any, keys: Keys, path: Path, start: int) -> list[Found]:
        for position in range(start, len(path)):
            step = path[position]
            if isinstance(value, OBJECTS):
                if keys is not Keys.FIELDS:
                    value, keys = value.get(step), _inside(keys)
                    continue
                value = value[step] if step in value else self._lacking(value, path, position)
                is_map = step in MAPS_UNLESS_LISTS and isinstance(value, OBJECTS)
                keys = Keys.DATA if is_map else _KEYS.get(step, Keys.FIELDS)
            elif isinstance(value, LISTS):
                keys = _inside(keys)
                if not (step.isascii() and step.isdigit()):
                    self.spend(len(value))
                    return [found for item in value for found in self._follow(item, keys, path, position)]
                value = value[int(step)] if len(step) < 10 and int(step) < len(value) else None
            elif value is None or value is OMITTED:
                return [(value if keys is Keys.FIELDS else None, keys)]
            else:
                raise invalid(
                    f'{spell(path[:position])} is {describe(value)}, so it has no "{printable(step)}"'
                )
        return [(value, keys)]

    def _lacking(self, fields: Mapping[str, Any], path: Path, position: int) -> object:
        name = path[position]
        if name in self._omitted:
            return OMITTED
        owner = spell(path[:position]) if position else "a row of this list"
        known = sorted([*fields, *(self.bound if position == 0 else ())])
        hint = did_you_mean(name, known) or did_you_mean(name, sorted(self._omitted))
        listing = f" It has {', '.join(known)}." if known else ""
        raise invalid(f'{owner} has no field "{printable(name)}".{hint or listing}')


def describe(value: Any) -> str:
    if isinstance(value, bool):
        return "true or false"
    if isinstance(value, int | float):
        return "a number"
    return "text" if isinstance(value, str) else "a list" if isinstance(value, LISTS) else "an object"


def _inside(keys: Keys) -> Keys:
    return keys if keys is Keys.DATA_THROUGHOUT else Keys.FIELDS
