"""Exact numbers: an `int` when whole, and otherwise a `Fraction`."""

import re
from typing import TYPE_CHECKING, TypeAlias, TypeGuard

from muster.hcl.errors import BadValueError, quote
from muster.hcl.limits import MAX_NUMBER_DIGITS

if TYPE_CHECKING:
    from fractions import Fraction

Number: TypeAlias = "int | Fraction"

_BOUND = 10**MAX_NUMBER_DIGITS
_DECIMAL = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE]([+-]?[0-9]+))?"
# As many as Nomad prints of a number such as 1/3.
_SIGNIFICANT_DIGITS = 154
_TOO_LONG = f"a number may have at most {MAX_NUMBER_DIGITS} digits"


def is_number(value: object) -> TypeGuard[Number]:
    return hasattr(value, "denominator") and not isinstance(value, bool)


def divide(left: Number, right: Number) -> Number:
    from fractions import Fraction  # Takes 4 ms, and most job files have only whole numbers.

    if right == 0:
        raise BadValueError("a number cannot be divided by zero")
    return Fraction(left, right)


def normalize(number: Number) -> Number:
    if abs(number.numerator) >= _BOUND or number.denominator >= _BOUND:
        raise BadValueError(_TOO_LONG)
    return number.numerator if number.denominator == 1 else number


def parse_number(text: str) -> Number:
    if len(text) < 20 and text.isascii() and text.isdigit():
        return int(text)
    match = re.fullmatch(_DECIMAL, text[: MAX_NUMBER_DIGITS + 1])
    if match is None:
        raise BadValueError(f"a number is required, not {quote(text)}")
    if len(text) > MAX_NUMBER_DIGITS or abs(int(match[1] or 0)) > MAX_NUMBER_DIGITS:
        raise BadValueError(_TOO_LONG)
    from fractions import Fraction

    return normalize(Fraction(text))


def from_float(number: float) -> Number:
    if number != number or abs(number) == float("inf"):
        raise BadValueError("the result is not a finite number")
    return parse_number(repr(number))


def to_float(number: Number) -> float:
    try:
        return float(number)
    except OverflowError:
        raise BadValueError("the number is too large") from None


def format_number(number: Number) -> str:
    """Decimal digits, with no exponent."""
    if isinstance(number, int):
        return str(number)
    from decimal import Context

    return format(Context(prec=_SIGNIFICANT_DIGITS).divide(number.numerator, number.denominator), "f")
