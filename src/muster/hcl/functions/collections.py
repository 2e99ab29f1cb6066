"""Functions of lists, sets and maps."""

import itertools
import math
from collections.abc import Iterator

from muster.hcl.errors import BadValueError
from muster.hcl.functions.library import Function, anything
from muster.hcl.functions.text import characters
from muster.hcl.numbers import Number, normalize
from muster.hcl.scope import Context
from muster.hcl.types import unify
from muster.hcl.values import (
    ListValue,
    MapValue,
    SetValue,
    Value,
    describe,
    identity,
    make_set,
    mismatch,
    to_integer,
    to_list,
    to_map,
    to_number,
    to_string,
    to_strings,
)

MAX_RANGE_LENGTH = 1024


def _uniform_list(value: Value) -> ListValue:
    return ListValue(unify(to_list(value)))


def _ordered_list(value: Value) -> list[Value]:
    if isinstance(value, SetValue):
        raise BadValueError("a set has no order; sort() or convert() makes a list of it")
    return to_list(value)


def _like(original: Value, elements: list[Value]) -> list[Value]:
    """A list if `original` is a list, set or map, and otherwise a tuple."""
    return ListValue(elements) if isinstance(original, ListValue | SetValue | MapValue) else elements


def _chunklist(elements: ListValue, size: int) -> ListValue:
    if size < 0:
        raise BadValueError("the size cannot be negative")
    size = min(size or len(elements), len(elements)) or 1
    return ListValue(ListValue(elements[start : start + size]) for start in range(0, len(elements), size))


def _coalesce(*values: Value) -> Value:
    for value in unify(values):
        if value is not None:
            return value
    raise BadValueError("every argument is null")


def _coalescelist(*lists: Value) -> Value:
    for elements in lists:
        if elements is not None and to_list(elements):
            return elements
    raise BadValueError("every list is empty")


def _compact(elements: list[Value]) -> ListValue:
    return ListValue(to_string(element) for element in elements if element not in (None, ""))


def _concat(*lists: list[Value]) -> list[Value]:
    elements = list(itertools.chain(*lists))
    if all(isinstance(one_list, ListValue) for one_list in lists):
        try:
            return _uniform_list(elements)
        except BadValueError:
            return elements
    return elements


def _element(elements: list[Value], index: int) -> Value:
    if not elements:
        raise BadValueError("the list is empty")
    return elements[index % len(elements)]


def _flattened(elements: list[Value]) -> Iterator[Value]:
    for element in elements:
        yield from _flattened(element) if isinstance(element, list) else [element]


def _index(collection: Value, key: Value) -> Value:
    """Nomad's program looks a key up, though its manual says that this searches for a value."""
    if isinstance(collection, dict):
        if to_string(key) in collection:
            return collection[to_string(key)]
    elif 0 <= to_integer(key) < len(_ordered_list(collection)):
        return collection[to_integer(key)]
    raise BadValueError(f"there is no element {describe(key)}")


def _length(collection: Value) -> int:
    if not isinstance(collection, list | dict):
        raise BadValueError(f"{mismatch('a list or a map', collection)}; strlen() measures a string")
    return len(collection)


def _lookup(mapping: dict[str, Value], key: str, default: Value) -> Value:
    if key not in mapping and isinstance(mapping, MapValue) and mapping:
        return unify([default, next(iter(mapping.values()))])[0]
    return mapping.get(key, default)


def _merge(*mappings: Value) -> dict[str, Value]:
    present = [to_map(mapping) for mapping in mappings if mapping is not None]
    merged = {key: value for mapping in present for key, value in mapping.items()}
    return MapValue(merged) if present and all(isinstance(one, MapValue) for one in present) else merged


def _range(*numbers: Number) -> ListValue:
    start, limit = (0, numbers[0]) if len(numbers) == 1 else numbers[:2]
    step = numbers[2] if len(numbers) == 3 else -1 if limit < start else 1
    if step == 0 or (limit - start) * step < 0:
        raise BadValueError("the step must lead from the start to the limit")
    length = -((start - limit) // step)
    if length > MAX_RANGE_LENGTH:
        raise BadValueError(f"a range may have at most {MAX_RANGE_LENGTH} numbers")
    return ListValue(normalize(start + index * step) for index in range(length))


def _reverse(value: Value) -> Value:
    """Nomad's program reverses a string, and its manual a list."""
    if isinstance(value, list):
        return _like(value, value[::-1])
    return "".join(reversed(characters(to_string(value))))


def _setintersection(*lists: ListValue) -> SetValue:
    first, *others = unify(lists)
    common = set(map(identity, first)).intersection(*(map(identity, other) for other in others))
    return make_set(element for element in first if identity(element) in common)


def _setproduct(context: Context, *lists: list[Value]) -> list[Value]:
    count = 1
    for length in sorted(map(len, lists)):
        count *= length
        context.spend(count)
    context.spend(math.prod(map(len, lists)) * len(lists))
    rows = context.weigh([list(row) for row in itertools.product(*map(unify, lists))])
    return make_set(rows) if any(isinstance(one, SetValue) for one in lists) else ListValue(rows)


def _slice(elements: list[Value], start: int, end: int) -> list[Value]:
    if not 0 <= start <= end <= len(elements):
        raise BadValueError(f"the start and the end must be in order, and from 0 to {len(elements)}")
    return _like(elements, elements[start:end])


def _zipmap(keys: list[str], values: list[Value]) -> dict[str, Value]:
    if len(keys) != len(values):
        raise BadValueError(f"there are {len(keys)} keys but {len(values)} values")
    return (MapValue if isinstance(values, ListValue) else dict)(zip(keys, values, strict=True))


FUNCTIONS = {
    "chunklist": Function(_chunklist, _uniform_list, to_integer),
    "coalesce": Function(_coalesce, anything, more=anything),
    "coalescelist": Function(_coalescelist, anything, more=anything),
    "compact": Function(_compact, to_list),
    "concat": Function(_concat, _ordered_list, more=_ordered_list),
    "contains": Function(lambda elements, one: identity(one) in map(identity, elements), to_list, anything),
    "distinct": Function(
        lambda items: ListValue({identity(one): one for one in items}.values()), _uniform_list
    ),
    "element": Function(_element, _ordered_list, to_integer),
    "flatten": Function(lambda elements: list(_flattened(elements)), to_list),
    "index": Function(_index, anything, anything),
    "keys": Function(lambda mapping: _like(mapping, sorted(mapping)), to_map),
    "length": Function(_length, anything),
    "lookup": Function(_lookup, to_map, to_string, anything),
    "merge": Function(_merge, more=anything),
    "range": Function(_range, to_number, more=to_number, most=3),
    "reverse": Function(_reverse, anything),
    "setintersection": Function(_setintersection, _uniform_list, more=_uniform_list),
    "setproduct": Function(_setproduct, to_list, to_list, more=to_list, takes_context=True),
    "setunion": Function(lambda *lists: make_set(unify(itertools.chain(*lists))), to_list, more=to_list),
    "slice": Function(_slice, _ordered_list, to_integer, to_integer),
    "sort": Function(lambda texts: ListValue(sorted(texts)), to_strings),
    "values": Function(lambda mapping: _like(mapping, [mapping[key] for key in sorted(mapping)]), to_map),
    "zipmap": Function(_zipmap, to_strings, _ordered_list),
}
