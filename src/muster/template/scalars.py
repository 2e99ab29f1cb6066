"""Writes one number, string or bool as a verb of Go's printf does."""

import math
import re
from decimal import Decimal
from typing import NamedTuple

from muster.template.literals import is_code_point
from muster.template.values import Value, from_bytes, to_bytes

_BASES = {"v": "d", "d": "d", "b": "b", "o": "o", "O": "o", "x": "x", "X": "X"}
_PREFIXES = {"b": "0b", "o": "0", "x": "0x", "X": "0X"}
_SHORT_ESCAPES = dict(zip("\a\b\f\n\r\t\v\\", "abfnrtv\\", strict=True))


class Directive(NamedTuple):
    """`%-8.2f` is the verb "f" with the flag "-", width 8 and precision 2."""

    verb: str = "v"
    flags: str = ""
    width: int = 0
    precision: int | None = None
    wants_go_syntax: bool = False
    """`%#v`, in which "#" does not count as a flag."""
    names_fields: bool = False
    """`%+v`, in which "+" does not count as a flag."""

    @property
    def pads_with_zeros(self) -> bool:
        return "0" in self.flags and "-" not in self.flags

    def pad(self, text: str, allows_zeros: bool = True) -> str:
        if "-" in self.flags:
            return text.ljust(self.width)
        return text.rjust(self.width, "0" if allows_zeros and self.pads_with_zeros else " ")

    def sign(self, is_negative: bool) -> str:
        if is_negative:
            return "-"
        return "+" if "+" in self.flags else " " * (" " in self.flags)


def format_scalar(value: Value, directive: Directive) -> str | None:
    """None if the verb does not suit the value."""
    if isinstance(value, str):
        return _format_string(value, directive)
    if isinstance(value, bool):
        return directive.pad(str(value).lower()) if directive.verb in "vt" else None
    if isinstance(value, int):
        return _format_integer(value, directive)
    if directive.verb not in "vbeEfFgGxX":
        return None
    if isinstance(value, complex):
        signed = directive._replace(flags=directive.flags + "+")
        return f"({_format_float(value.real, directive)}{_format_float(value.imag, signed)}i)"
    return _format_float(value, directive)


def quote(text: str, mark: str = '"', ascii_only: bool = False) -> str:
    def escape(letter: str) -> str:
        code = ord(letter)
        if letter == mark or letter in _SHORT_ESCAPES:
            return "\\" + _SHORT_ESCAPES.get(letter, mark)
        if letter.isprintable() and not (ascii_only and code > 0x7F):
            return letter
        if code < 0x80 or 0xDC80 <= code <= 0xDCFF:
            return f"\\x{code & 0xFF:02x}"
        return f"\\u{code:04x}" if code < 0x10000 else f"\\U{code:08x}"

    return mark + "".join(map(escape, text)) + mark


def _format_string(text: str, directive: Directive) -> str | None:
    verb, flags, precision = directive.verb, directive.flags, directive.precision
    if verb in "xX":
        content = to_bytes(text)[:precision]
        digits = content.hex(" ") if " " in flags else content.hex()
        if "#" in flags and digits:
            digits = "0x" + digits.replace(" ", " 0x")
        return directive.pad(digits.upper() if verb == "X" else digits)
    text = text[:precision]
    if verb == "q" and "#" in flags and not re.search("[\0-\x08\n-\x1f`\x7f\ufeff\ud800-\udfff]", text):
        return directive.pad(f"`{text}`")
    if verb == "q" or directive.wants_go_syntax:
        return directive.pad(quote(from_bytes(to_bytes(text)), ascii_only=verb == "q" and "+" in flags))
    return directive.pad(text) if verb in "vs" else None


def _format_integer(number: int, directive: Directive) -> str | None:
    verb, flags, width, precision, *_ = directive
    if verb in "cqU":
        letter = chr(number) if is_code_point(number) else "\ufffd"
        if verb != "U":
            return directive.pad(letter if verb == "c" else quote(letter, "'", "+" in flags))
        shows_letter = "#" in flags and is_code_point(number) and letter.isprintable()
        digits = f"{number % 2**64:04X}".zfill(precision or 0)
        return directive.pad(f"U+{digits}" + f" '{letter}'" * shows_letter, allows_zeros=False)
    if verb not in _BASES:
        return None
    if precision == 0 and number == 0:
        return " " * width
    sign = directive.sign(number < 0)
    if precision is None:
        precision = width - len(sign) if directive.pads_with_zeros else 0
    digits = format(abs(number), _BASES[verb]).zfill(precision)
    prefix = _PREFIXES.get(verb, "") if "#" in flags and not (verb == "o" and digits[0] == "0") else ""
    return directive.pad(sign + ("0o" if verb == "O" else prefix) + digits, allows_zeros=False)


def _format_float(number: float, directive: Directive) -> str:
    if math.isnan(number):
        return directive.pad(directive.sign(False) + "NaN", allows_zeros=False)
    sign = directive.sign(math.copysign(1, number) < 0)
    if math.isinf(number):
        return directive.pad((sign or "+") + "Inf", allows_zeros=False)
    digits = _float_digits(abs(number), directive)
    if directive.verb.isupper():
        digits = digits.upper()
    if directive.pads_with_zeros:
        digits = digits.rjust(directive.width - len(sign), "0")
    return directive.pad(sign + digits)


def _float_digits(number: float, directive: Directive) -> str:
    verb, precision = directive.verb.lower(), directive.precision
    keeps_zeros = "#" if "#" in directive.flags else ""
    if verb == "b":
        exponent = max(math.frexp(number)[1] - 53, -1074) if number else -1074
        return f"{int(math.ldexp(number, -exponent))}p{exponent:+d}"
    if verb == "x":
        return _hexadecimal_float(number, precision, directive)
    if verb in "ef":
        return format(number, f"{keeps_zeros}.{6 if precision is None else precision}{verb}")
    if precision is not None:
        return format(number, f"{keeps_zeros}.{precision}g")
    shortest = Decimal(repr(number)).normalize()
    count = len(shortest.as_tuple().digits)
    if keeps_zeros and count < 6:
        return format(number, "#.6g")
    return format(shortest, "f") if -4 <= shortest.adjusted() < 6 else format(number, f".{count - 1}e")


def _hexadecimal_float(number: float, precision: int | None, directive: Directive) -> str:
    fraction, exponent = math.frexp(number)
    places = 13 if precision is None else min(precision, 13)
    digits = f"{round(fraction * 2 * 16**places):0{places + 1}x}"
    if digits[0] == "2":  # Rounding carried into the next power of two.
        digits, exponent = "1" + digits[1:], exponent + 1
    tail = digits[1:].rstrip("0") if precision is None else digits[1:].ljust(precision, "0")
    if "#" in directive.flags and directive.verb == "x" and precision is None:
        tail = tail.ljust(4, "0")
    point = "." if tail or "#" in directive.flags else ""
    return f"0x{digits[0]}{point}{tail}p{exponent - 1 if number else 0:+03d}"


def plain_float(number: float) -> str:
    """The shortest digits that read back as the same finite number, with no exponent."""
    return format(Decimal(repr(number)).normalize(), "f")
