"""The operators `version` and `semver`."""

import operator
import re
from collections.abc import Callable
from typing import Any, NamedTuple

_NUMBERS = r"v?([0-9]{1,18}(?:\.[0-9]{1,18})*)"
_WORDS = r"[0-9A-Za-z~-]++(?:\.[0-9A-Za-z~-]++)*"
_VERSION = re.compile(rf"{_NUMBERS}(?:(?:-|(?=[A-Za-z~]))({_WORDS}))?(?:\+{_WORDS})?")
_SEMANTIC_VERSION = re.compile(rf"{_NUMBERS}(?:-({_WORDS}))?(?:\+{_WORDS})?")
_SIGN = re.compile(r"~>|[<>!]=|[<>=]|")
ORDERINGS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


class _Version(NamedTuple):
    """Sorts as versions do."""

    numbers: tuple[int, ...]  # Without the zeros at the end.
    is_release: bool
    prerelease: tuple[tuple[bool, int, str], ...]


def version_test(ranges: str, *, is_semantic: bool) -> Callable[[str], bool]:
    """For a text such as ">= 1.2, < 2". Raises ValueError with the reason if it is none."""
    bounds = [_bound(part.strip(), is_semantic) for part in ranges.split(",")]

    def test(text: str) -> bool:
        match = _VERSION.fullmatch(text)
        return match is not None and all(bound(*_parse(match)) for bound in bounds)

    return test


def _bound(text: str, is_semantic: bool) -> Callable[[_Version, int], bool]:
    sign = next(_SIGN.finditer(text))[0]
    match = (_SEMANTIC_VERSION if is_semantic else _VERSION).fullmatch(text.removeprefix(sign).lstrip())
    if match is None:
        raise ValueError('each part is a version after =, !=, <, <=, > or >=, as in ">= 1.2, < 2"')
    if is_semantic and sign == "~>":
        raise ValueError('"~>" goes only with the operator "version"')
    limit, limit_length = _parse(match)

    def holds(version: _Version, length: int) -> bool:
        if sign in ("", "=", "!="):
            return (version == limit) == (sign != "!=")
        # To `version`, a prerelease is in no range but one that names a prerelease of the same numbers.
        if not (is_semantic or version.is_release) and (limit.is_release or version.numbers != limit.numbers):
            return False
        if sign != "~>":
            return ORDERINGS[sign](version, limit)
        is_alike = version.is_release == limit.is_release and max(length, 3) >= limit_length
        fixed = limit_length - 1
        return (
            is_alike
            and version >= limit
            and _trimmed(version.numbers[:fixed]) == _trimmed(limit.numbers[:fixed])
        )

    return holds


def _parse(match: re.Match[str]) -> tuple[_Version, int]:
    """With how many numbers it was written."""
    numbers = tuple(map(int, match[1].split(".")))
    prerelease = tuple(
        (False, int(word), "") if word.isdigit() and len(word) <= 18 else (True, 0, word)
        for word in (match[2].split(".") if match[2] else ())
    )
    return _Version(_trimmed(numbers), not prerelease, prerelease), len(numbers)


def _trimmed(numbers: tuple[int, ...]) -> tuple[int, ...]:
    return numbers[: max((place for place, number in enumerate(numbers, 1) if number), default=0)]
