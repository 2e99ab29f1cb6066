"""A parsed filter."""

from typing import Literal, NamedTuple

from muster.wire.decode import InputError, printable

Path = tuple[str, ...]
Operator = Literal["==", "contains", "is empty", "is nil", "matches"]


class Comparison(NamedTuple):
    path: Path
    operator: Operator
    value: str
    is_negated: bool  # Not the same as `Not` around it, when the path passes through a list.


class Not(NamedTuple):
    operand: "Expression"


class Junction(NamedTuple):
    needs_all: bool
    operands: tuple["Expression", ...]


class Quantifier(NamedTuple):
    needs_all: bool
    path: Path
    names: tuple[str, ...]  # A list's item or a map's key; or the index or key, and then the value.
    body: "Expression"


Expression = Comparison | Not | Junction | Quantifier


def invalid(reason: str) -> InputError:
    return InputError(f"Invalid filter: {reason}")


def spell(path: Path) -> str:
    return f'"{printable(".".join(path))}"'
