"""What reads share: blocking, index headers and paging."""

import asyncio
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar
from urllib.parse import quote, unquote

import msgspec

from muster.api.call import Call
from muster.api.messages import HttpError, Response, json_response
from muster.api.nomad.filters import matching
from muster.api.waiting import block
from muster.state.changes import Record

Row = TypeVar("Row")
Headers = dict[str, str]

_ROWS_PER_SLICE = 100


async def block_on_tables(
    call: Call, *kinds: type[Record], witness: Callable[[], object] | None = None
) -> int:
    tables = [call.state.tables[kind] for kind in kinds]
    return await block(call, kinds, lambda: max(table.index for table in tables), witness)


async def read_record(call: Call, kind: type[Record], missing: str) -> tuple[Any, int]:
    """The record that the path names, and its index."""
    table = call.state.tables[kind]

    def index() -> int:
        record = table.get(call.subject)
        return int(record.modify_index) if record else table.index

    found_at = await block(call, [kind], index, lambda: table.get(call.subject))
    if call.subject not in table:
        raise not_found(missing, found_at)
    return table[call.subject], found_at


def read_headers(index: int) -> Headers:
    return {"X-Nomad-Index": str(index), "X-Nomad-KnownLeader": "true", "X-Nomad-LastContact": "0"}


def read_response(value: Any, index: int) -> Response:
    return json_response(value, read_headers(index))


def write_response(value: Any, index: int) -> Response:
    return json_response(value, {"X-Nomad-Index": str(index)})


def query_meta(index: int) -> dict[str, Any]:
    """Some of Nomad's answers repeat their headers in the body."""
    return {"Index": index, "KnownLeader": True, "LastContact": 0, "NextToken": ""}


def not_found(message: str, index: int) -> HttpError:
    """It carries an index, so that a reader can wait for the thing to appear."""
    return HttpError(404, message, read_headers(index))


async def page(
    call: Call,
    rows: Iterable[Row],
    key: Callable[[Row], tuple[int | str, ...]],
    index: int,
    keep: Callable[[Row], bool] | None,
) -> tuple[list[Row], Headers]:
    """One page in the order of `key`. A token is the next row's key, so it outlives that row."""
    parameters = call.parameters
    size, token, reverse = (
        parameters.number("per_page"),
        parameters.text("next_token"),
        parameters.flag("reverse"),
    )
    ordered = sorted(rows, key=key)
    if token and ordered:
        start = _parse_token(call, token, like=key(ordered[0]))
        cut = (bisect_right if reverse else bisect_left)(ordered, start, key=key)
        ordered = ordered[:cut] if reverse else ordered[cut:]
    if reverse:
        ordered.reverse()
    if keep:
        ordered = await matching(call, ordered, keep, size + 1 if size else None)
    headers = read_headers(index)
    if size and len(ordered) > size:
        headers["X-Nomad-NextToken"] = quote(".".join(map(str, key(ordered[size]))))
    return ordered[: size or None], headers


async def page_by_age(
    call: Call, rows: Iterable[Any], index: int, keep: Callable[[Any], bool] | None
) -> tuple[list[Any], Headers]:
    """Records that have a random id: oldest first, or by id if a prefix of it is given."""
    if prefix := call.parameters.text("prefix").lower():
        rows = (row for row in rows if row.key.startswith(prefix))
        return await page(call, rows, lambda row: (row.key,), index, keep)
    return await page(call, rows, lambda row: (row.create_index, row.key), index, keep)


async def list_response(rows: Sequence[Row], to_wire: Callable[[Row], Any], headers: Headers) -> Response:
    """A long list is encoded in slices, between which the state moves on: `to_wire` must not read it."""
    parts = []
    for start in range(0, len(rows), _ROWS_PER_SLICE):
        if start:
            await asyncio.sleep(0)
        parts.append(
            msgspec.json.encode([to_wire(row) for row in rows[start : start + _ROWS_PER_SLICE]])[1:-1]
        )
    return json_response(b"[%b]" % b",".join(parts), headers)


def _parse_token(call: Call, token: str, like: tuple[int | str, ...]) -> tuple[int | str, ...]:
    parts = unquote(token).split(".", len(like) - 1)
    try:
        return tuple(type(example)(part) for example, part in zip(like, parts, strict=True))
    except ValueError:
        raise call.parameters.invalid("next_token", "must come from this list's X-Nomad-NextToken") from None
