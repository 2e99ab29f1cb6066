"""Durations as Go writes them ("1h30m", "250ms"), held as whole nanoseconds."""

import re

MICROSECOND = 1_000
MILLISECOND = 1_000_000
SECOND = 1_000_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE

_UNITS = {
    "ns": 1,
    "us": MICROSECOND,
    "\u00b5s": MICROSECOND,
    "\u03bcs": MICROSECOND,
    "ms": MILLISECOND,
    "s": SECOND,
    "m": MINUTE,
    "h": HOUR,
}
_PART = rf"(?=\.?[0-9])([0-9]{{0,30}})(?:\.([0-9]{{0,30}}))?({'|'.join(_UNITS)})"


def parse_duration(text: str) -> int:
    """Raises ValueError with a message for the user."""
    body = text[1:] if text.startswith(("+", "-")) else text
    if body == "0":
        return 0
    if not re.fullmatch(f"(?:{_PART})+", body):
        raise ValueError(f'"{text}" is not a duration; write a number and a unit, such as "30s" or "1h30m"')
    total = sum(
        int(whole or 0) * _UNITS[unit] + int(fraction or 0) * _UNITS[unit] // int(10 ** len(fraction))
        for whole, fraction, unit in re.findall(_PART, body)
    )
    if total >= 2**63:
        raise ValueError(f'"{text}" is longer than the longest duration, about 292 years')
    return -total if text.startswith("-") else total


def format_duration(nanoseconds: int) -> str:
    if nanoseconds < 0:
        return "-" + format_duration(-nanoseconds)
    if nanoseconds == 0:
        return "0s"
    for limit, unit in ((MICROSECOND, "ns"), (MILLISECOND, "\u00b5s"), (SECOND, "ms"), (MINUTE, "s")):
        if nanoseconds < limit:
            return _decimal(nanoseconds, _UNITS[unit]) + unit
    hours, minutes = divmod(nanoseconds // MINUTE, 60)
    return f"{f'{hours}h' if hours else ''}{minutes}m{_decimal(nanoseconds % MINUTE, SECOND)}s"


def _decimal(nanoseconds: int, unit: int) -> str:
    whole, rest = divmod(nanoseconds, unit)
    return f"{whole}.{rest:0{len(str(unit)) - 1}d}".rstrip("0").rstrip(".") if rest else str(whole)
