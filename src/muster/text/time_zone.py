"""Time zones, and when a cron line comes due in one. Instants are whole seconds since 1970."""

import re
from bisect import bisect_left
from datetime import datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from muster.text.cron import CronLine

_NAME = re.compile(r"[A-Z][\w+-]{0,30}(/[\w+-]{1,30}){0,2}", re.ASCII)
# A line that names only skipped times in so many years on end is tied to the day of the change.
_MOST_SKIPS = 4


@lru_cache(maxsize=1024)
def time_zone(name: str) -> ZoneInfo | None:
    """By its IANA name. "" is UTC."""
    try:
        return ZoneInfo(name or "UTC") if _NAME.fullmatch(name or "UTC") else None
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return None


def first_due(line: CronLine, zone: ZoneInfo, start: int) -> int | None:
    """The first instant from `start` on at which the zone's clocks show a time that the line names.

    So a time that daylight saving skips is not due. One that it repeats is due once, or a nightly job would
    run twice; only a line for every hour keeps its pace through the repeat.
    """
    found = [_first_ahead(line, zone, start)]
    second_pass = int(datetime.fromtimestamp(start, zone).replace(fold=1).timestamp())
    if second_pass > start:  # The clocks are about to go back.
        found.append(_first_ahead(line, zone, _change_between(zone, start, second_pass)))
    return min(filter(None, found), default=None)


def _first_ahead(line: CronLine, zone: ZoneInfo, start: int) -> int | None:
    """Among the readings from that of `start` on."""
    for _ in range(_MOST_SKIPS):
        reading = line.first_from(datetime.fromtimestamp(start, zone).replace(tzinfo=None))
        if reading is None:
            return None
        first, second = (int(reading.replace(tzinfo=zone, fold=fold).timestamp()) for fold in (0, 1))
        if first > second:
            start = _change_between(zone, second, first)
        elif first >= start or len(line.hours) == 24:
            return first if first >= start else second
        else:
            start = _change_between(zone, first, second) + second - first
    return None


def _change_between(zone: ZoneInfo, before: int, after: int) -> int:
    def offset(instant: int) -> timedelta | None:
        return datetime.fromtimestamp(instant, zone).utcoffset()

    new = offset(after)
    return before + bisect_left(range(before, after), True, key=lambda instant: offset(instant) == new)
