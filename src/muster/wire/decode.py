"""Reads a request's JSON body as leniently as Go does, since Nomad's clients count on that."""

import codecs
from functools import cache
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from muster.text.escaping import escaped
from muster.text.suggest import did_you_mean

T = TypeVar("T")

MAX_NESTING = 64
MAX_VALUES = 250_000
MIN_INTEGER = -(2**63)
MAX_INTEGER = 2**63 - 1

_TOO_DEEP = f"the request body is nested more than {MAX_NESTING} levels deep"
_ZERO_VALUES: dict[type[inspect.Type], Any] = {
    inspect.StrType: "",
    inspect.IntType: 0,
    inspect.FloatType: 0.0,
    inspect.BoolType: False,
    inspect.ListType: (),
    inspect.VarTupleType: (),
    inspect.DictType: {},
    inspect.StructType: {},
}
_JSON_KINDS: dict[type[Any], str] = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "a string",
    list: "a list",
    dict: "an object",
}
_EXPECTED_KINDS: dict[type[inspect.Type], type[Any]] = {
    inspect.BoolType: bool,
    inspect.IntType: int,
    inspect.StrType: str,
    inspect.ListType: list,
    inspect.VarTupleType: list,
    inspect.DictType: dict,
    inspect.StructType: dict,
}


class InputError(Exception):
    """The request is at fault. The message is for whoever sent it."""


def decode_request(body: bytes, type: type[T], *, is_consuls: bool = False) -> T:
    """A struct's keys match in any case, null means unset, and keys that it lacks are skipped.

    Consul also takes keys in snake_case, and refuses those that it does not know.
    """
    document = _parse(body.removeprefix(codecs.BOM_UTF8))
    _check_bounds(document)
    try:
        return msgspec.convert(_normalize(document, _type_info(type), (), is_consuls), type)  # type: ignore[arg-type]
    except msgspec.ValidationError as error:
        raise InputError(f"the request body is not valid: {printable(str(error), 300)}") from None


def describe_mismatch(value: Any, expected: inspect.Type) -> str:
    """Such as "must be a string, not a list", or "" when a JSON value is of the right kind."""
    wanted = _EXPECTED_KINDS.get(type(expected))
    if wanted is None or type(value) is wanted:
        return ""
    found = _JSON_KINDS.get(type(value), "null")
    if isinstance(value, bool | float):
        found = str(value).lower()
    return f"must be {_JSON_KINDS[wanted]}, not {found}"


def printable(text: str, limit: int = 80) -> str:
    """A user's text, cut short and with control characters escaped, so that a message can hold it."""
    shown = escaped(text[:limit])
    return shown + "..." if len(text) > limit else shown


def without_null(expected: inspect.Type) -> inspect.Type:
    """The `X` of `X | None`. Any other type is returned as it is."""
    if isinstance(expected, inspect.UnionType):
        others = [member for member in expected.types if not isinstance(member, inspect.NoneType)]
        if len(others) == 1:
            return others[0]
    return expected


_Path = tuple[str | int, ...]


def _parse(body: bytes) -> Any:
    if not body.strip():
        raise InputError("the request body is empty; it must be JSON")
    try:
        return msgspec.json.decode(body)
    except RecursionError:
        raise InputError(_TOO_DEEP) from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        reason = str(error).removeprefix("JSON is malformed: ")
        raise InputError(f"the request body is not valid JSON: {printable(reason, 200)}") from None


def _check_bounds(document: Any) -> None:
    pending: list[tuple[Any, _Path]] = [(document, ())]
    values = 0
    while pending:
        value, path = pending.pop()
        if isinstance(value, dict | list):
            if len(path) >= MAX_NESTING:
                raise InputError(_TOO_DEEP)
            if (values := values + len(value)) > MAX_VALUES:
                raise InputError(f"the request body has more than {MAX_VALUES:,} values")
            items = value.items() if isinstance(value, dict) else enumerate(value)
            pending += ((item, (*path, key)) for key, item in items if not isinstance(item, str | None))
        elif isinstance(value, int) and not MIN_INTEGER <= value <= MAX_INTEGER:
            raise InputError(f"{_spell(path)} does not fit in 64 bits")


def _normalize(value: Any, expected: inspect.Type, path: _Path, is_consuls: bool) -> Any:
    if value is None:  # An item of a list or a map, or the whole body.
        return _ZERO_VALUES.get(type(expected))
    expected = without_null(expected)
    if mismatch := describe_mismatch(value, expected):
        raise InputError(f"{_spell(path)} {mismatch}")
    if isinstance(expected, inspect.StructType):
        fields = {field.encode_name.lower(): field for field in expected.fields}
        given = {}
        for key, item in value.items():
            field = fields.get(key.lower().replace("_", "") if is_consuls else key.lower())
            if field and item is not None:
                given[field.encode_name] = _normalize(
                    item, field.type, (*path, field.encode_name), is_consuls
                )
            elif is_consuls and item:
                hint = did_you_mean(key[:100], [each.encode_name for each in expected.fields])
                raise InputError(f"{_spell((*path, key))} is not a known field.{hint}".removesuffix("."))
        for field in expected.fields:
            if field.required and field.encode_name not in given:
                raise InputError(f"{_spell((*path, field.encode_name))} is missing")
        return given
    if isinstance(expected, inspect.ListType | inspect.VarTupleType):
        return [
            _normalize(item, expected.item_type, (*path, index), is_consuls)
            for index, item in enumerate(value)
        ]
    if isinstance(expected, inspect.DictType):
        return {
            key: _normalize(item, expected.value_type, (*path, key), is_consuls)
            for key, item in value.items()
        }
    return value


def _spell(path: _Path) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{printable(step)}" for step in path)
    return "".join(steps).removeprefix(".") or "the request body"


_type_info = cache(inspect.type_info)
