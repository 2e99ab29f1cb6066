"""What `service history` and `service watch` share: times as they are typed, and how changes are shown."""

from datetime import date

from muster.cli.errors import CommandError
from muster.cli.formats import host_port, short_id
from muster.client.http import Json
from muster.text.instant import format_instant, parse_age, parse_instant

TIME_FORMS = (
    'RFC 3339, a local "2026-03-01 14:05", a time of today such as 14:05, or a duration ago such as 10m'
)


def route_of(name: str) -> tuple[str, ...]:
    if not name:
        raise CommandError("the service's name is empty")
    return ("muster", "history", name)


def time_parameter(flag: str, text: str | None) -> str | None:
    """A duration is left to the server, by whose clock the history is kept."""
    if text is None:
        return None
    if (age := parse_age(text)) is not None:
        return f"{age}ns"
    try:
        time = parse_instant(text, today=date.today().isoformat())
    except ValueError as error:
        raise CommandError(f'{flag}: "{text[:100]}" is no time: {error}') from None
    if time is None:
        raise CommandError(f'{flag}: "{text[:100]}" is no time. Give {TIME_FORMS}')
    return str(max(time, 0))


def local_time(time: int) -> str:
    return format_instant(time, is_local=True)


def instance_row(instance: Json) -> dict[str, object]:
    return {**_whereabouts(instance), "State": instance["State"], "Listed": instance["Listed"]}


def change_row(change: Json) -> dict[str, object]:
    return {
        "Time": local_time(change["Time"]),
        **_whereabouts(change),
        "Change": f"{change['From'] or 'new'} -> {change['To'] or 'gone'}",
        "Listed": change["Listed"],
        "Cause": change["Cause"],
    }


def _whereabouts(instance: Json) -> dict[str, object]:
    return {
        "Instance": short_id(instance["AllocID"]) or instance["ID"],
        "Node": instance["NodeName"],
        "Address": host_port(instance["Address"], instance["Port"]) if instance["Address"] else "",
    }
