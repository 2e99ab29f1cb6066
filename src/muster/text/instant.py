"""A moment as people write it. Times are nanoseconds since 1970."""

import re
from datetime import UTC, datetime

from muster.text.duration import HOUR, SECOND, parse_duration

_WRITTEN = re.compile(
    r"(?:(?P<date>\d{4}-\d\d-\d\d)(?:[T ](?=\d)|$))?"
    r"(?:(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,9}))?)?"
    r" ?(?P<zone>Z|[+-]\d\d:?\d\d)?)?",
    re.ASCII | re.IGNORECASE,
)


def parse_age(text: str) -> int | None:
    """For "10m", "10m ago" or "2d12h". None if it is no duration."""
    found = re.fullmatch(r"(?=.)(?:([0-9]{1,4})d)?([0-9.].*)?", text.strip().removesuffix(" ago"))
    try:
        return int(found[1] or 0) * 24 * HOUR + parse_duration(found[2] or "0") if found else None
    except ValueError:
        return None


def parse_instant(text: str, today: str = "") -> int | None:
    """None if it has no such form. Raises ValueError if it has, and the calendar has no such time.

    Given `today`, as YYYY-MM-DD, the date or the time may be left out, and without a zone it is local.
    """
    found = _WRITTEN.fullmatch(text.strip())
    if not found or not found[0] or not (today or (found["date"] and found["zone"])):
        return None
    clock = ":".join((found[part] or "").zfill(2) for part in ("hour", "minute", "second"))
    written = datetime.fromisoformat(f"{found['date'] or today}T{clock}{(found['zone'] or '').upper()}")
    if not 1970 <= written.year <= 2261:
        raise ValueError("the year must be from 1970 to 2261")
    if written.tzinfo is None and written.timestamp() != written.replace(fold=1).timestamp():
        raise ValueError("the local clock skipped it or showed it twice, so add a zone such as +01:00")
    return int(written.timestamp()) * SECOND + int((found["fraction"] or "").ljust(9, "0"))


def format_instant(time: int, *, is_local: bool = False) -> str:
    """RFC 3339, rounded up to a millisecond, so that it can be given back as a time that is not earlier."""
    seconds, milliseconds = divmod(-(-time // 10**6), 1000)
    moment = datetime.fromtimestamp(seconds, UTC).replace(microsecond=milliseconds * 1000)
    shown = moment.astimezone() if is_local else moment
    return shown.isoformat(timespec="milliseconds").replace("+00:00", "Z")
