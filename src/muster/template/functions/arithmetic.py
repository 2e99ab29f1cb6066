"""Math, and numbers from text. The piped value comes last, so `subtract 2 5` is 3."""

import math
import operator
import re
from collections.abc import Callable

from muster.template.errors import EvaluationError, excerpt
from muster.template.functions.function import Function, Table
from muster.template.literals import parse_float
from muster.template.values import Value, wrap_integer

_BOOLS = {
    **dict.fromkeys(("1", "t", "T", "true", "TRUE", "True"), True),
    **dict.fromkeys(("", "0", "f", "F", "false", "FALSE", "False"), False),
}


def quotient(dividend: Value, divisor: Value) -> Value:
    """Integers round towards zero, and floats follow IEEE 754."""
    if isinstance(dividend, float):
        return dividend / divisor if divisor else dividend * math.copysign(math.inf, divisor)
    if divisor == 0:
        raise EvaluationError("division by zero")
    return abs(dividend) // abs(divisor) * (1 if (dividend < 0) == (divisor < 0) else -1)


def remainder(dividend: int, divisor: int) -> int:
    return dividend - int(quotient(dividend, divisor)) * divisor


def _operation(compute: Callable[[Value, Value], Value], kind: str = "number") -> Function:
    def apply(second: Value, first: Value) -> Value:
        if isinstance(first, float) or isinstance(second, float):
            return compute(float(first), float(second))
        return wrap_integer(compute(first, second))

    return Function(f"{kind} {kind}", apply)


def decimal_integer(text: str) -> int | None:
    match = re.fullmatch("([+-]?)(?=[0-9])0*+([0-9]{0,20})", text)
    return int(f"{match[1]}0{match[2]}") if match else None


def parse_int(text: str, is_signed: bool = True) -> int:
    number = decimal_integer(text or "0")
    if number is None or not (-(2**63) <= number < 2**63 if is_signed else 0 <= number < 2**64):
        raise EvaluationError(f"{excerpt(text)} is not a 64-bit {'' if is_signed else 'unsigned '}integer")
    return number


def _parse_float(text: str) -> float:
    try:
        return parse_float(text or "0")
    except ValueError as error:
        raise EvaluationError(str(error)) from None


def _parse_bool(text: str) -> bool:
    if text not in _BOOLS:
        raise EvaluationError(f'{excerpt(text)} is neither "true" nor "false"')
    return _BOOLS[text]


FUNCTIONS: Table = {
    "add": _operation(operator.add),
    "subtract": _operation(operator.sub),
    "multiply": _operation(operator.mul),
    "divide": _operation(quotient),
    "modulo": _operation(remainder, "integer"),
    "minimum": Function("number number", min),
    "maximum": Function("number number", max),
    "parseBool": Function("string", _parse_bool),
    "parseFloat": Function("string", _parse_float),
    "parseInt": Function("string", parse_int),
    "parseUint": Function("string", lambda text: parse_int(text, is_signed=False)),
}
