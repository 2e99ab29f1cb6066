"""format() and formatlist()."""

import re
from decimal import ROUND_HALF_EVEN, Context, Decimal

from muster.hcl import scope
from muster.hcl.errors import BadValueError, quote
from muster.hcl.functions.encoding import encode_json
from muster.hcl.functions.library import Function, anything
from muster.hcl.functions.text import characters
from muster.hcl.limits import MAX_NUMBER_DIGITS
from muster.hcl.numbers import Number, format_number, is_number
from muster.hcl.values import (
    ListValue,
    Value,
    check_string_length,
    to_bool,
    to_integer,
    to_number,
    to_string,
)

_VERB = re.compile(r"%([-+#0 ]*+)([0-9]{0,9}+)(?:\.([0-9]{0,9}+))?(?:\[([1-9][0-9]{0,8})\])?(.?)", re.DOTALL)
_PREFIXES = {"d": "", "b": "0b", "o": "0", "x": "0x", "X": "0X"}
_STEPS_PER_VERB = 10


def _format(context: scope.Context, specification: str, *values: Value) -> str:
    following = most_used = 0
    length = len(specification)

    def substitute(match: re.Match[str]) -> str:
        nonlocal following, most_used, length
        context.spend(_STEPS_PER_VERB)
        flags, width, precision, place, verb = match.groups()
        if verb == "%":
            return "%"
        following = int(place) if place else following + 1
        most_used = max(most_used, following)
        if following > len(values):
            raise BadValueError(f"there is no value for {quote(match[0])}; write %% for a percent sign")
        check_string_length(length + int(width or 0))
        digits = None if precision is None else int(precision or 0)
        text = _render(context.weigh(values[following - 1]), verb, flags, int(width or 0), digits)
        length += len(text)
        return text

    result = _VERB.sub(substitute, specification)
    if most_used < len(values):
        raise BadValueError(f"the format uses {most_used} of the {len(values)} values")
    return result


def _render(value: Value, verb: str, flags: str, width: int, precision: int | None) -> str:
    if verb == "t":
        return to_string(to_bool(value))
    if verb == "v":
        if "#" not in flags and is_number(value):
            text: str = "-" * (value < 0) + _general(_decimal(value), None)
        else:
            text = value if "#" not in flags and isinstance(value, str) else encode_json(value)
    elif verb in ("s", "q"):
        text = "".join(characters(to_string(value))[: precision or None])
        text = encode_json(text) if verb == "q" else text
    elif verb and verb in "dboxXeEfgG":
        return _render_number(to_number(value), verb, flags, width, precision)
    else:
        raise BadValueError(f"{quote('%' + verb)} is not a format verb; write %% for a percent sign")
    padding = ("0" if "0" in flags else " ") * (width - len(characters(text)))
    return text + padding if "-" in flags else padding + text


def _render_number(number: Number, verb: str, flags: str, width: int, precision: int | None) -> str:
    if precision is not None and precision > MAX_NUMBER_DIGITS:
        raise BadValueError(f"the precision may be at most {MAX_NUMBER_DIGITS}")
    sign = "-" if number < 0 else "+" if "+" in flags else " " if " " in flags else ""
    places = 6 if precision is None else precision
    if verb in _PREFIXES:
        sign += _PREFIXES[verb] if "#" in flags else ""
        digits = format(abs(to_integer(number)), verb).zfill(precision or 0)
    elif verb == "f":
        digits = format(_decimal(number), f".{places}f")
    else:
        scientific = verb in "eE"
        digits = (
            _scientific(_decimal(number), places) if scientific else _general(_decimal(number), precision)
        )
        digits = digits.upper() if verb.isupper() else digits
    if "-" in flags:
        return (sign + digits).ljust(width)
    if "0" in flags and not (verb in _PREFIXES and precision is not None):
        return sign + digits.zfill(width - len(sign))
    return (sign + digits).rjust(width)


def _decimal(number: Number) -> Decimal:
    return Decimal(format_number(number).removeprefix("-"))


def _scientific(number: Decimal, places: int) -> str:
    mantissa, exponent = format(number, f".{places}e").split("e")
    return f"{mantissa}e{int(exponent) if number else 0:+03d}"


def _general(number: Decimal, precision: int | None) -> str:
    significant = MAX_NUMBER_DIGITS if precision is None else max(precision, 1)
    number = number.normalize(Context(prec=significant, rounding=ROUND_HALF_EVEN))
    if -4 <= number.adjusted() < (6 if precision is None else significant):
        return format(number, "f")
    return _scientific(number, len(number.as_tuple().digits) - 1)


def _formatlist(context: scope.Context, specification: str, *values: Value) -> ListValue:
    lengths = {len(value) for value in values if isinstance(value, list)} or {1}
    if len(lengths) > 1:
        raise BadValueError("the lists must all have the same length")
    results = ListValue()
    for index in range(lengths.pop()):
        row = [value[index] if isinstance(value, list) else value for value in values]
        context.spend(len(row))
        results.append(context.weigh(_format(context, specification, *row)))
    return results


FUNCTIONS = {
    "format": Function(_format, to_string, more=anything, takes_context=True),
    "formatlist": Function(_formatlist, to_string, more=anything, takes_context=True),
}
