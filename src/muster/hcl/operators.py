"""Binary operators."""

import operator
from collections.abc import Callable

from muster.hcl.numbers import Number, divide, normalize
from muster.hcl.values import Value, identity, to_bool, to_number


def _remainder(left: Number, right: Number) -> Number:
    """Has the sign of `left`, unlike Python's."""
    return left - right * int(divide(left, right)) if right else left


_ARITHMETIC: dict[str, Callable[[Number, Number], Number]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": divide,
    "%": _remainder,
}
_COMPARISONS: dict[str, Callable[[Number, Number], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def apply_operator(symbol: str, left: Value, right: Value) -> Value:
    if symbol in _ARITHMETIC:
        return normalize(_ARITHMETIC[symbol](to_number(left), to_number(right)))
    if symbol in _COMPARISONS:
        return _COMPARISONS[symbol](to_number(left), to_number(right))
    if symbol in ("==", "!="):
        return (identity(left) == identity(right)) == (symbol == "==")
    return (all if symbol == "&&" else any)([to_bool(left), to_bool(right)])
