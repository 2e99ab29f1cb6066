"""How Go writes times and empty fields in JSON."""

from datetime import UTC, datetime
from typing import Any

from muster.text.duration import SECOND


def timestamp(nanoseconds: int) -> str | None:
    """RFC 3339 in UTC, or null for a time that is not set."""
    if not nanoseconds:
        return None
    seconds, fraction = divmod(nanoseconds, SECOND)
    whole = datetime.fromtimestamp(seconds, UTC).isoformat().removesuffix("+00:00")
    return f"{whole}{f'.{fraction:09d}'.rstrip('0') if fraction else ''}Z"


def without_empty(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value}
