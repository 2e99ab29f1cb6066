"""What the catalog has shown of one service, and why."""

from typing import get_args

from muster.api.call import Call
from muster.api.messages import HttpError, Response
from muster.api.needs import in_namespace
from muster.api.nomad.access import READ_JOB
from muster.api.nomad.reads import read_headers, read_response
from muster.api.routing import Route
from muster.api.waiting import block
from muster.history.reading import Past
from muster.history.recording import CLOCK_TOLERANCE
from muster.model.instance import View
from muster.text.instant import format_instant, parse_age, parse_instant
from muster.wire.decode import printable
from muster.wire.history import change_to_wire, sighting_to_wire

_VIEWS: tuple[View, ...] = get_args(View)


async def read_history(call: Call) -> Response:
    if not call.subject:
        raise HttpError(400, "missing service name")
    if call.namespace == "*":
        raise HttpError(400, "a history is that of a service in one namespace, and not in *")
    if len(given := [name for name in ("at", "since", "after") if call.parameters.text(name)]) > 1:
        raise HttpError(400, f"give only one of {' and '.join(given)}")
    key, state, catalog = (call.namespace, call.subject), call.state, call.server.catalog
    at, since, after = _time(call, "at"), _time(call, "since"), call.parameters.number("after") or 0
    with_instances = call.parameters.flag("instances", default=True)

    def latest() -> object:
        return [page.end for page in state.history.of(key)[-1:]]

    index = await block(call, [key], lambda: max(catalog.index(key, view) for view in _VIEWS), latest)
    past = Past(state, catalog, key, call.agent.runtime.wall())
    if after > past.sequence and call.server.leads:  # It is of another record. A follower may only be behind.
        after, is_trimmed = 0, True
    else:
        is_trimmed = past.lacks_any_after(after) if after else since is not None and since <= past.begins
    if at is not None:
        _require_known(call, past, at, index)
        at = min(at, past.now)  # A reader's clock may be ahead, and the answer says for when it holds.
        changes = past.changes_since(at + 1)
    else:
        changes = past.changes_after(after) if since is None else past.changes_since(since)
    document = {
        "Namespace": key[0],
        "Name": key[1],
        "Now": past.now,
        "Begins": past.begins,
        "At": at or 0,
        "Sequence": max(past.sequence, after),
        "Trimmed": is_trimmed,
        "Changes": list(map(change_to_wire, changes)),
        "Instances": list(map(sighting_to_wire, past.instances_before(changes))) if with_instances else [],
    }
    return read_response(document, index)


def _require_known(call: Call, past: Past, at: int, index: int) -> None:
    if at < past.begins:
        raise HttpError(
            410,
            f'the history of "{printable(call.subject)}" begins at {format_instant(past.begins)}, '
            "so what was listed before that is not known",
            read_headers(index),
        )
    if at > past.now + CLOCK_TOLERANCE:
        raise HttpError(
            400, f"{format_instant(at)} is in the future: it is {format_instant(past.now)} on the server"
        )


def _time(call: Call, name: str) -> int | None:
    if not (text := call.parameters.text(name)):
        return None
    if text.isdigit():
        return call.parameters.number(name)
    if (age := parse_age(text)) is not None:
        return max(call.agent.runtime.wall() - age, 0)
    try:
        time = parse_instant(text)
    except ValueError as error:
        raise call.parameters.invalid(name, f"is no time: {error}") from None
    if time is None:
        raise call.parameters.invalid(
            name, "must be Unix nanoseconds, RFC 3339, or a duration ago such as 10m"
        )
    return time


# Not for a task's own token, which may list its namespace's services: causes tell of jobs and nodes too.
ROUTES = (Route("GET", "/v1/muster/history/{}", read_history, needs=in_namespace(READ_JOB)),)
