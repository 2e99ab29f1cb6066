"""HCL's values as Python's: None, bool, str, a number, `list` (a tuple) and `dict` (an object).

The three classes here mark collections whose elements share a type. HCL tells them from tuples and
objects when it compares values. No value is changed once it is made.
"""

from collections.abc import Iterable
from typing import Any

from muster.hcl.errors import BadValueError, TooMuchError, quote
from muster.hcl.limits import MAX_STRING_CHARACTERS
from muster.hcl.numbers import Number, format_number, is_number, parse_number, to_float

Value = Any


class ListValue(list[Value]):
    __slots__ = ()


class SetValue(list[Value]):
    """Distinct elements in order. Make one with `make_set`."""

    __slots__ = ()


class MapValue(dict[str, Value]):
    __slots__ = ()


_KINDS: dict[type, str] = {
    type(None): "null",
    bool: "bool",
    str: "string",
    list: "tuple",
    ListValue: "list",
    SetValue: "set",
    dict: "object",
    MapValue: "map",
}


def kind_of(value: Value) -> str:
    return _KINDS.get(type(value), "number")


def describe(value: Value) -> str:
    if isinstance(value, str):
        return quote(value)
    if isinstance(value, list | dict):
        return "a set" if isinstance(value, SetValue) else "a list" if isinstance(value, list) else "a map"
    return "null" if value is None else to_string(value)[:40]


def mismatch(wanted: str, value: Value) -> BadValueError:
    return BadValueError(f"{wanted} is required, not {describe(value)}")


def to_string(value: Value) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if is_number(value):
        return format_number(value)
    raise mismatch("a string", value)


def to_number(value: Value) -> Number:
    if isinstance(value, str):
        return parse_number(value)
    if not is_number(value):
        raise mismatch("a number", value)
    return value


def to_integer(value: Value) -> int:
    number = to_number(value)
    if not isinstance(number, int):
        raise mismatch("a whole number", value)
    return number


def to_bool(value: Value) -> bool:
    if isinstance(value, bool):
        return value
    if isinstance(value, str) and value in ("true", "false", "1", "0"):
        return value in ("true", "1")
    raise mismatch("true or false", value)


def to_list(value: Value) -> list[Value]:
    if not isinstance(value, list):
        raise mismatch("a list", value)
    return value


def to_strings(value: Value) -> list[str]:
    return [to_string(element) for element in to_list(value)]


def to_map(value: Value) -> dict[str, Value]:
    if not isinstance(value, dict):
        raise mismatch("a map", value)
    return value


def identity(value: Value) -> tuple[str, Any]:
    """A hashable, sortable stand-in. Two values are equal in HCL when their identities are."""
    kind = kind_of(value)
    if isinstance(value, list):
        return kind, tuple(map(identity, value))
    if isinstance(value, dict):
        return kind, tuple((key, identity(value[key])) for key in sorted(value))
    return ("~null", 0) if value is None else (kind, value)


def make_set(elements: Iterable[Value]) -> SetValue:
    distinct = {identity(element): element for element in elements}
    return SetValue(distinct[key] for key in sorted(distinct))


def entries(collection: Value) -> list[tuple[Value, Value]]:
    """Keys and values, in the order that `for` visits them."""
    if isinstance(collection, dict):
        return [(key, collection[key]) for key in sorted(collection)]
    if isinstance(collection, SetValue):
        return [(element, element) for element in collection]
    if isinstance(collection, list):
        return list(enumerate(collection))
    raise mismatch("a list, set or map", collection)


def to_plain(value: Value) -> Any:
    """What `json.dumps` takes: a number that is not whole becomes a float."""
    if isinstance(value, list):
        return [to_plain(element) for element in value]
    if isinstance(value, dict):
        return {key: to_plain(element) for key, element in value.items()}
    return to_float(value) if is_number(value) and not isinstance(value, int) else value


def check_string_length(length: int) -> None:
    """Call this before building a string that may be far longer than what it is built from."""
    if length > MAX_STRING_CHARACTERS:
        raise TooMuchError(f"a string may have at most {MAX_STRING_CHARACTERS} characters")
