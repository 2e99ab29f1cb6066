"""Sets of ports or cores, written as in "22,80,8500-8600"."""

import re
from collections.abc import Iterable

Ranges = tuple[tuple[int, int], ...]
"""Each with its first and its last number."""


def parse_ranges(text: str, least: int, most: int) -> Ranges:
    """In order, and with no overlap. Raises ValueError with a message for the user."""
    found = []
    for part in filter(None, map(str.strip, text.split(","))):
        match = re.fullmatch(r"([0-9]{1,9})(?:\s*-\s*([0-9]{1,9}))?", part)
        if not match:
            raise ValueError(f'"{part}" is neither a number nor a range; write them as in "1,4-7"')
        first, last = int(match[1]), int(match[2] or match[1])
        if first > last:
            raise ValueError(f'the range "{part}" ends before it starts')
        if first < least or last > most:
            raise ValueError(f'"{part}" is not from {least} to {most}')
        found.append((first, last))
    return _merged(found)


def format_ranges(ranges: Ranges) -> str:
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in ranges)


def format_numbers(numbers: Iterable[int]) -> str:
    return format_ranges(_merged((number, number) for number in numbers))


def _merged(ranges: Iterable[tuple[int, int]]) -> Ranges:
    merged: list[tuple[int, int]] = []
    for first, last in sorted(ranges):
        if merged and first <= merged[-1][1] + 1:
            merged[-1] = (merged[-1][0], max(last, merged[-1][1]))
        else:
            merged.append((first, last))
    return tuple(merged)
