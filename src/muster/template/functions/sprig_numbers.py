"""Sprig's numbers. It converts any argument, and what does not convert counts as zero."""

import math
import operator
import re
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from functools import reduce

from muster.template.errors import EvaluationError
from muster.template.functions.arithmetic import decimal_integer, quotient, remainder
from muster.template.functions.collections import integers
from muster.template.functions.function import Function, Table
from muster.template.limits import Budget
from muster.template.literals import parse_float, parse_integer
from muster.template.printing import join_values
from muster.template.values import Value, wrap_integer


def to_integer(value: Value) -> int:
    with suppress(ValueError, OverflowError):
        if isinstance(value, str):
            number = parse_integer(re.sub(r"\.0+$", "", value[:500]))
            return number if number < 2**63 else 0
        if isinstance(value, int | float):
            return wrap_integer(int(value))
    return 0


def _to_float(value: Value) -> float:
    with suppress(ValueError):
        if isinstance(value, str | int | float):
            return parse_float(value) if isinstance(value, str) else float(value)
    return 0.0


def _folding(parameters: str, convert: Callable[[Value], Value], step: Callable[..., Value]) -> Function:
    def fold(budget: Budget, *values: Value) -> Value:
        budget.spend(4 * len(values))
        return reduce(step, map(convert, values or (0,)))

    return Function(f"budget {parameters}", fold)


def _on_integers(parameters: str, compute: Callable[[int, int], int]) -> Function:
    return _folding(parameters, to_integer, lambda left, right: wrap_integer(compute(left, right)))


def _on_decimals(parameters: str, compute: Callable[[Decimal, Decimal], Decimal]) -> Function:
    """Sprig computes in decimal, so that 0.1 and 0.2 make 0.3."""

    def step(left: float, right: float) -> float:
        try:
            return float(compute(Decimal(repr(left)), Decimal(repr(right))))
        except ArithmeticError:
            raise EvaluationError("division by zero, or a number out of range") from None

    return _folding(parameters, _to_float, step)


def _whole(rounding: Callable[[float], int], number: float) -> float:
    return math.copysign(rounding(number), number) if math.isfinite(number) else number


def _round(value: Value, places: int, threshold: float = 0.5) -> float:
    scale = 10.0 ** max(-300, min(places, 300))
    scaled = _to_float(value) * scale
    return _whole(math.ceil if math.modf(scaled)[0] >= threshold else math.floor, scaled) / scale


def _sequence(budget: Budget, *bounds: int) -> str:
    """Like the shell's `seq`: the end is included."""
    start, end = bounds[0] if len(bounds) > 1 else 1, bounds[-1]
    direction = -1 if end < start else 1
    step = bounds[1] if len(bounds) == 3 else direction
    return join_values(budget, " ", integers(budget, start, end + direction, step))


FUNCTIONS: Table = {
    "sprig_int": Function("any", to_integer),
    "sprig_int64": Function("any", to_integer),
    "sprig_float64": Function("any", _to_float),
    "sprig_atoi": Function("string", lambda text: max(-(2**63), min(decimal_integer(text) or 0, 2**63 - 1))),
    "sprig_add": _on_integers("any...", operator.add),
    "sprig_add1": Function("any", lambda value: wrap_integer(to_integer(value) + 1)),
    "sprig_sub": _on_integers("any any", operator.sub),
    "sprig_mul": _on_integers("any any...", operator.mul),
    "sprig_div": _on_integers("any any", quotient),
    "sprig_mod": _on_integers("any any", remainder),
    "sprig_max": _on_integers("any any...", max),
    "sprig_min": _on_integers("any any...", min),
    "sprig_addf": _on_decimals("any...", operator.add),
    "sprig_subf": _on_decimals("any any...", operator.sub),
    "sprig_mulf": _on_decimals("any any...", operator.mul),
    "sprig_divf": _on_decimals("any any...", lambda left, right: Decimal(f"{left / right:.16f}")),
    "sprig_maxf": _folding("any any...", _to_float, max),
    "sprig_minf": _folding("any any...", _to_float, min),
    "sprig_ceil": Function("any", lambda value: _whole(math.ceil, _to_float(value))),
    "sprig_floor": Function("any", lambda value: _whole(math.floor, _to_float(value))),
    "sprig_round": Function("any integer number?", _round),
    "sprig_seq": Function("budget integer integer? integer?", _sequence),
    "sprig_until": Function(
        "budget integer", lambda budget, end: integers(budget, 0, end, -1 if end < 0 else 1)
    ),
    "sprig_untilStep": Function("budget integer integer integer", integers),
}
