"""Reads numbers and quoted text as Go spells them. Each function raises ValueError with a message."""

import math
import re

from muster.template.errors import excerpt
from muster.template.limits import MAX_NUMBER_CHARACTERS
from muster.template.values import from_bytes, to_bytes

_DIGITS = r"[0-9]+(?:_[0-9]+)*"
_INTEGER = re.compile(rf"[+-]?(?:0x(?:_?[0-9a-f])+|0o(?:_?[0-7])+|0b(?:_?[01])+|{_DIGITS})", re.I | re.A)
_DECIMAL = re.compile(rf"[+-]?(?:{_DIGITS}(?:\.(?:{_DIGITS})?)?|\.{_DIGITS})(?:e[+-]?{_DIGITS})?", re.I)
_HEXADECIMAL = re.compile(r"[+-]?0x[0-9a-f_]*(?:\.[0-9a-f_]*)?p[+-]?[0-9]+", re.I)
_COMPLEX = re.compile(r"(.*?[^eEpP+-])?((?(1)[+-]|).+)i")
_ESCAPE = re.compile(rb"\\(x[0-9a-fA-F]{2}|[0-3][0-7]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)", re.S)
_SHORT_ESCAPES = dict(zip("abfnrtv\\", "\a\b\f\n\r\t\v\\", strict=True))


def parse_integer(text: str) -> int:
    """With a base prefix, a leading zero for octal, and underscores. Any int64 or uint64."""
    if len(text) <= MAX_NUMBER_CHARACTERS and _INTEGER.fullmatch(text):
        is_octal = re.fullmatch("[+-]?0[0-9_]+", text)
        if not (is_octal and re.search("[89]", text)):
            number = int(text, 8 if is_octal else 0)
            if -(2**63) <= number < 2**64:
                return number
    raise ValueError(f"{excerpt(text)} is not a 64-bit integer")


def parse_float(text: str) -> float:
    if len(text) <= MAX_NUMBER_CHARACTERS:
        if re.fullmatch("[+-]?inf(inity)?|nan", text, re.I | re.A):
            return float(text)
        try:
            if _HEXADECIMAL.fullmatch(text):
                return float.fromhex(text.replace("_", ""))
            if _DECIMAL.fullmatch(text) and math.isfinite(float(text)):
                return float(text)
        except (OverflowError, ValueError):
            pass
    raise ValueError(f"{excerpt(text)} is not a 64-bit number")


def parse_number(text: str) -> int | float | complex:
    if len(text) > MAX_NUMBER_CHARACTERS:
        raise ValueError(f"a number is longer than the limit of {MAX_NUMBER_CHARACTERS} characters")
    if parts := _COMPLEX.fullmatch(text):
        return complex(parse_float(parts[1] or "0"), parse_float(parts[2]))
    if not _INTEGER.fullmatch(text):
        return parse_float(text)
    if (number := parse_integer(text)) >= 2**63:
        raise ValueError(f"{excerpt(text)} is not a 64-bit integer")
    return number


def parse_string(quoted: str) -> str:
    """Text in double quotes, single quotes or backquotes."""
    mark, body = quoted[0], quoted[1:-1]
    if mark == "`":
        return body.replace("\r", "")

    def unescape(match: re.Match[bytes]) -> bytes:
        escape = from_bytes(match[1])
        if escape == mark or escape in _SHORT_ESCAPES:
            return _SHORT_ESCAPES.get(escape, mark).encode()
        if len(escape) == 3:
            return bytes([int(escape[1:], 16) if escape[0] == "x" else int(escape, 8)])
        if len(escape) > 3 and is_code_point(code := int(escape[1:], 16)):
            return chr(code).encode()
        raise ValueError(f"\\{escape} is not a valid escape; write \\\\ for a backslash, or use `backquotes`")

    return from_bytes(_ESCAPE.sub(unescape, to_bytes(body)))


def parse_character(quoted: str) -> int:
    text = parse_string(quoted)
    if len(text) != 1:
        raise ValueError("single quotes hold exactly one character; use double quotes for a string")
    content = to_bytes(text)
    return content[0] if len(content) == 1 else ord(text)


def is_code_point(code: int) -> bool:
    return 0 <= code < 0xD800 or 0xE000 <= code <= 0x10FFFF
