"""What the operators of constraints and affinities mean. None is a value that a node has not set."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any

from muster.scheduler.placement.versions import ORDERINGS, version_test
from muster.text.pattern import compile_pattern

MAX_PATTERN_MEMORY_BYTES = 256 * 1024

EQUAL = ("=", "==", "is")
UNEQUAL = ("!=", "not")
_SETS = ("set_contains", "set_contains_all", "set_contains_any")
COMPARISONS = (*EQUAL, *UNEQUAL, *ORDERINGS, "regexp", "version", "semver", *_SETS)
PRESENCE = ("is_set", "is_not_set")
DISTINCT = ("distinct_hosts", "distinct_property")

_INTEGER = re.compile(r"[+-]?[0-9]{1,19}")
_HEXADECIMAL = re.compile(r"[+-]?0x[0-9a-f.]+p[+-]?[0-9]+", re.IGNORECASE)


def holds(operand: str, left: str | None, right: str | None) -> bool:
    if operand in PRESENCE:
        return (left is not None) == (operand == "is_set")
    if operand in UNEQUAL:
        return left != right
    if left is None or right is None:
        return False
    try:
        return comparison(operand, right)(left)
    except ValueError:  # Admission has checked a job's own text, but this one may be a node's.
        return False


@lru_cache(maxsize=256)
def comparison(operand: str, right: str) -> Callable[[str], bool]:
    """Raises ValueError with the reason if `right` does not go with the operator."""
    if operand in ORDERINGS:
        return lambda left: ORDERINGS[operand](*_comparable(left, right))
    if operand in _SETS:
        wanted = _items(right)
        if operand == "set_contains_any":
            return lambda left: not wanted.isdisjoint(_items(left))
        return lambda left: wanted <= _items(left)
    if operand == "regexp":
        return _pattern_test(right)
    if operand in ("version", "semver"):
        return version_test(right, is_semantic=operand == "semver")
    return lambda left: (left == right) == (operand in EQUAL)


def _comparable(left: str, right: str) -> tuple[Any, Any]:
    """As integers if both are, else as floats if both are, and else as text."""
    for parse in (_integer, _float):
        if None not in (pair := (parse(left), parse(right))):
            return pair
    return left, right


def _integer(text: str) -> int | None:
    return int(text) if _INTEGER.fullmatch(text) and -(2**63) <= int(text) < 2**63 else None


def _float(text: str) -> float | None:
    """Python alone would also take spaces, other scripts' digits, and numbers that are too large."""
    if text.isascii() and text == text.strip():
        with suppress(ValueError, OverflowError):
            number = float.fromhex(text) if _HEXADECIMAL.fullmatch(text) else float(text)
            return None if math.isinf(number) and "inf" not in text.lower() else number
    return None


def _items(text: str) -> set[str]:
    return {item.strip() for item in text.split(",")}


def _pattern_test(pattern: str) -> Callable[[str], bool]:
    compiled = compile_pattern(pattern.encode(errors="replace"), MAX_PATTERN_MEMORY_BYTES, captures=False)
    return lambda text: compiled.search(text.encode(errors="replace")) is not None
