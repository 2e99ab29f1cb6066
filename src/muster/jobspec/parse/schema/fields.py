"""The kinds of field that the tables are made of.

An unset argument is null in the API's JSON if its kind starts with `maybe_`, and otherwise zero or empty.
The few that have another value here have it in `nomad job run -output` too.
"""

from collections.abc import Callable
from typing import Any

from muster.hcl.errors import BadValueError
from muster.hcl.values import Value, describe, to_bool, to_integer, to_map, to_string, to_strings
from muster.text.duration import parse_duration

Json = dict[str, Any]
Conversion = Callable[[Value], Any]

_LONGEST_DURATION_TEXT = 100


class Field:
    """On its own, a field that a job file cannot set."""

    def __init__(self, name: str = "", unset: Any = None) -> None:
        self.name = name
        self.unset = unset


class Label(Field):
    """The block's label."""


class Argument(Field):
    def __init__(self, name: str, conversion: Conversion, unset: Any = None, required: bool = False) -> None:
        super().__init__(name, unset)
        self.conversion = conversion
        self.required = required


class Pairs(Field):
    """A block of any keys, such as `meta`. It may also be written `meta = { }`."""

    def __init__(self, name: str, conversion: Conversion = to_string) -> None:
        super().__init__(name)
        self.conversion = conversion


class FreeForm(Field):
    """A block of any arguments and blocks, which a driver or a plugin reads."""


class Schema:
    """`finish` rearranges the decoded block, where the API's shape is not the file's."""

    def __init__(self, finish: Callable[[Json], None] | None = None, /, **fields: Field) -> None:
        self.finish = finish
        self.unset = {key: field.unset for key, field in fields.items()}
        self.by_name = {field.name: (key, field) for key, field in fields.items() if field.name}
        self.label_key = next((key for key, field in fields.items() if isinstance(field, Label)), None)


class One(Field):
    def __init__(self, name: str, schema: Schema) -> None:
        super().__init__(name)
        self.schema = schema


class Many(One):
    """A block that may repeat. It gives a list."""


class ByLabel(One):
    """A block that may repeat. It gives a map from each block's label."""


def whole_number(least: int = -(2**63), most: int = 2**63 - 1) -> Conversion:
    def convert(value: Value) -> int:
        number = to_integer(value)
        if not least <= number <= most:
            raise BadValueError(f"{describe(number)} is not from {least} to {most}")
        return number

    return convert


_to_int64 = whole_number()


def to_duration(value: Value) -> int:
    """A number is taken as nanoseconds."""
    if not isinstance(value, str):
        return int(_to_int64(value))
    if len(value) > _LONGEST_DURATION_TEXT:
        raise BadValueError(f"{describe(value)} is not a duration")
    try:
        return parse_duration(value)
    except ValueError as error:
        raise BadValueError(str(error)) from None


def to_strings_by_key(value: Value) -> dict[str, str]:
    return {key: to_string(member) for key, member in to_map(value).items()}


def _kind(conversion: Conversion, unset: Any = None) -> Callable[[str], Argument]:
    return lambda name: Argument(name, conversion, unset)


def required(argument: Argument) -> Argument:
    return Argument(argument.name, argument.conversion, argument.unset, required=True)


text = _kind(to_string, "")
integer = _kind(_to_int64, 0)
flag = _kind(to_bool, False)
duration = _kind(to_duration, 0)
maybe_text = _kind(to_string)
maybe_texts = _kind(to_strings)
maybe_integer = _kind(_to_int64)
maybe_flag = _kind(to_bool)
maybe_duration = _kind(to_duration)
