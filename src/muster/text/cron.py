"""Nomad's cron dialect, which no library reads: its sixth field is the year.

Times here are readings of a clock, without a zone.
"""

import re
from bisect import bisect_left
from calendar import monthrange
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

MAX_LINE_CHARACTERS = 500

_NICKNAMES = {
    "@annually": "0 0 1 1 *",
    "@yearly": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_ANY = ("*", "?")
_RANGE = re.compile(r"(?:[*?]|(\w+)(?:-(\w+))?)(?:/([0-9]+))?")
_MONTH_LENGTHS = {2: {28, 29}, 4: {30}, 6: {30}, 9: {30}, 11: {30}}
_LAST = -1


class CronError(ValueError):
    """Its message continues a sentence about the line."""


class _Field(NamedTuple):
    name: str
    lowest: int
    highest: int
    words: str = ""

    def number(self, text: str) -> int:
        for position, word in enumerate(self.words.split()):
            if text in (word, word[:3]):
                return self.lowest + position
        highest = 7 if self is _WEEKDAY else self.highest  # Sunday has two numbers.
        if text.isdecimal() and self.lowest <= int(text) <= highest:
            return int(text)
        named = " or a name" if self.words else ""
        raise CronError(f'its {self.name} must be from {self.lowest} to {highest}{named}, not "{text}"')

    def numbers(self, terms: list[str]) -> tuple[int, ...]:
        return tuple(sorted({number for term in terms for number in self._range(term)}))

    def _range(self, term: str) -> range:
        if not (match := _RANGE.fullmatch(term)):
            raise CronError(f'its {self.name} "{term}" is no value, range or step')
        first = self.number(match[1]) if match[1] else self.lowest
        last = self.number(match[2]) if match[2] else self.highest if match[3] or not match[1] else first
        if self is _WEEKDAY:  # Sunday is the first day at a range's start, and the last at its end.
            first, last = first % 7, (last or 7) if match[2] else last % 7
        if first > last:
            raise CronError(f'its {self.name} range "{term}" runs backwards; write it as two, with a comma')
        if not 1 <= (step := int(match[3] or 1)) <= self.highest:
            raise CronError(f'the step of its {self.name} "{term}" must be from 1 to {self.highest}')
        return range(first, last + 1, step)


_SECOND, _MINUTE, _HOUR = _Field("second", 0, 59), _Field("minute", 0, 59), _Field("hour", 0, 23)
_DAY, _YEAR = _Field("day of the month", 1, 31), _Field("year", 1970, 2099)
_MONTH = _Field(
    "month", 1, 12, "january february march april may june july august september october november december"
)
_WEEKDAY = _Field("day of the week", 0, 6, "sunday monday tuesday wednesday thursday friday saturday")


class _Days(NamedTuple):
    """A day counts if any of these names it. Sunday is 0."""

    numbered: tuple[int, ...]  # With _LAST for "L".
    workdays_near: tuple[int, ...]  # "15W", and _LAST for "LW".
    weekdays: tuple[int, ...]
    nth_weekdays: tuple[tuple[int, int], ...]  # "5#2" is (5, 1), and "5L" is (5, _LAST).

    def of_month(self, first_weekday: int, length: int) -> set[int]:
        def each(weekday: int) -> range:
            return range(1 + (weekday - first_weekday) % 7, length + 1, 7)

        def existing(numbers: tuple[int, ...]) -> list[int]:
            return [length if day == _LAST else day for day in numbers if day <= length]

        days = {*existing(self.numbered), *(day for weekday in self.weekdays for day in each(weekday))}
        days.update(each(weekday)[nth] for weekday, nth in self.nth_weekdays if nth < len(each(weekday)))
        for day in existing(self.workdays_near):
            if day in each(6):
                day += 2 if day == 1 else -1
            elif day in each(0):
                day += -2 if day == length else 1
            days.add(day)
        return days


class CronLine(NamedTuple):
    seconds: tuple[int, ...]
    minutes: tuple[int, ...]
    hours: tuple[int, ...]
    days: _Days
    months: tuple[int, ...]  # Only those that can have one of the days, so that no search is long.
    years: tuple[int, ...]

    def first_from(self, start: datetime) -> datetime | None:
        """The first match at or after a whole second."""
        today = (start.year, start.month, start.day)
        for year in _from(self.years, start.year):
            for month in _from(self.months, start.month if year == start.year else 1):
                monday_based, length = monthrange(year, month)
                for day in sorted(self.days.of_month((monday_based + 1) % 7, length)):
                    if (year, month, day) > today:
                        return datetime(year, month, day, self.hours[0], self.minutes[0], self.seconds[0])
                    if (year, month, day) == today and (later := self._later_that_day(start)):
                        return later
        return None

    def _later_that_day(self, start: datetime) -> datetime | None:
        for hour in _from(self.hours, start.hour):
            for minute in _from(self.minutes, start.minute if hour == start.hour else 0):
                is_now = (hour, minute) == (start.hour, start.minute)
                if seconds := _from(self.seconds, start.second if is_now else 0):
                    return start.replace(hour=hour, minute=minute, second=seconds[0])
        return None


@lru_cache(maxsize=4096)
def parse_cron(line: str) -> CronLine:
    """Five fields; a sixth is the year, and with seven the first is the second."""
    if len(line) > MAX_LINE_CHARACTERS:
        raise CronError(f"it is longer than {MAX_LINE_CHARACTERS} characters")
    if not (line.isascii() and line.replace("\t", " ").strip().isprintable()):
        raise CronError("it has a character that is not printable ASCII")
    fields = _NICKNAMES.get(line.strip(), line).lower().split()
    if fields and fields[0].startswith("@"):
        raise CronError(f"the names that may stand for a line are {', '.join(_NICKNAMES)}")
    if not 5 <= len(fields) <= 7:
        raise CronError(
            f"it needs 5 to 7 fields ([second] minute hour day month weekday [year]), and has {len(fields)}"
        )
    fields = fields if len(fields) == 7 else ["0", *fields, "*"][:7]
    second, minute, hour, day, month, weekday, year = (
        [term for term in field.split(",") if term] or [field] for field in fields
    )
    days = _parse_days(day, weekday)
    lengths = {length for length in range(28, 32) if any(days.of_month(first, length) for first in range(7))}
    months = tuple(each for each in _MONTH.numbers(month) if lengths & _MONTH_LENGTHS.get(each, {31}))
    return CronLine(
        _SECOND.numbers(second),
        _MINUTE.numbers(minute),
        _HOUR.numbers(hour),
        days,
        months,
        _YEAR.numbers(year),
    )


def _parse_days(of_month: list[str], of_week: list[str]) -> _Days:
    """If only one of the two fields names days, the other does not count."""
    if any(term in _ANY for term in of_week):
        _parse_weekdays(of_week)  # For its mistakes.
        of_week = []
    numbered = _DAY.numbers([term for term in of_month if term != "l" and not term.endswith("w")])
    near = {_LAST if term == "lw" else _DAY.number(term[:-1]) for term in of_month if term.endswith("w")}
    if of_week and any(term in _ANY for term in of_month):
        return _Days((), (), *_parse_weekdays(of_week))
    return _Days((*numbered, _LAST) if "l" in of_month else numbered, tuple(near), *_parse_weekdays(of_week))


def _parse_weekdays(terms: list[str]) -> tuple[tuple[int, ...], tuple[tuple[int, int], ...]]:
    plain, nth = [], set()
    for term in terms:
        weekday, mark, week = term.partition("#")
        if mark and week not in ("1", "2", "3", "4", "5"):
            raise CronError(f'the week in "{term}" must be from 1 to 5')
        if mark:
            nth.add((_WEEKDAY.number(weekday) % 7, int(week) - 1))
        elif term.endswith("l") and term != "l":
            nth.add((_WEEKDAY.number(term[:-1]) % 7, _LAST))
        else:
            plain.append(term)
    return _WEEKDAY.numbers(plain), tuple(nth)


def _from(numbers: tuple[int, ...], lowest: int) -> tuple[int, ...]:
    return numbers[bisect_left(numbers, lowest) :]
