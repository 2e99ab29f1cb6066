"""Functions of numbers."""

import math
from collections.abc import Callable

from muster.hcl.errors import BadValueError, quote
from muster.hcl.functions.library import Function
from muster.hcl.limits import MAX_NUMBER_DIGITS
from muster.hcl.numbers import Number, from_float, normalize, to_float
from muster.hcl.values import to_integer, to_number, to_string

_DIGITS = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"


def _in_floating_point(operation: Callable[[float, float], float]) -> Function:
    def apply(left: Number, right: Number) -> Number:
        try:
            return from_float(operation(to_float(left), to_float(right)))
        except (ValueError, ArithmeticError):
            raise BadValueError("the result is not a finite number") from None

    return Function(apply, to_number, to_number)


def _parseint(text: str, base: int) -> Number:
    if not 2 <= base <= len(_DIGITS):
        raise BadValueError(f"the base must be from 2 to {len(_DIGITS)}")
    digits = text[1:] if text.startswith(("+", "-")) else text
    if base <= 36 and digits.isascii():
        digits = digits.lower()
    if not 0 < len(digits) <= MAX_NUMBER_DIGITS or not set(digits) <= set(_DIGITS[:base]):
        raise BadValueError(f"{quote(text)} is not a whole number in base {base}")
    number = 0
    for digit in digits:
        number = number * base + _DIGITS.index(digit)
    return normalize(-number if text.startswith("-") else number)


FUNCTIONS = {
    "abs": Function(abs, to_number),
    "ceil": Function(math.ceil, to_number),
    "floor": Function(math.floor, to_number),
    "log": _in_floating_point(math.log),
    "max": Function(lambda *numbers: max(numbers), to_number, more=to_number),
    "min": Function(lambda *numbers: min(numbers), to_number, more=to_number),
    "parseint": Function(_parseint, to_string, to_integer),
    "pow": _in_floating_point(math.pow),
    "signum": Function(lambda number: (number > 0) - (number < 0), to_number),
}
