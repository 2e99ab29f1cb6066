"""What reads share: blocking, index headers and paging."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Iterable, Iterator
from itertools import chain, dropwhile, groupby, islice
from operator import attrgetter, gt, lt
from typing import Any, TypeVar
from urllib.parse import quote, unquote

import msgspec

from muster.api.call import Call
from muster.api.messages import JSON, HttpError, Response, Stream, json_response
from muster.api.nomad.filters import matching
from muster.api.nomad.ordering import ordered, selected
from muster.api.waiting import block
from muster.state.changes import Record

Row = TypeVar("Row")
Headers = dict[str, str]
Position = tuple[int | str, ...]

_BYTES_PER_SLICE = 256 * 1024
_MOST_ROWS_AT_ONCE = 500
_AGE, _AGE_AND_ID = attrgetter("create_index"), attrgetter("create_index", "key")


async def block_on_tables(
    call: Call, *kinds: type[Record], witness: Callable[[], object] | None = None
) -> int:
    tables = [call.state.tables[kind] for kind in kinds]
    return await block(call, kinds, lambda: max(table.index for table in tables), witness)


async def read_record(
    call: Call, kind: type[Record], missing: str, is_shown: Callable[[Any], bool] = bool
) -> tuple[Any, int]:
    """The record that the path names, and its index. One that is not shown counts as missing."""
    table = call.state.tables[kind]

    def current() -> Any:
        record = table.get(call.subject)
        return record if record and is_shown(record) else None

    def index() -> int:
        record = current()
        return max(int(record.modify_index), call.state.cluster.restore_index) if record else table.index

    found_at = await block(call, [kind], index, current)
    if (record := current()) is None:
        raise not_found(missing, found_at)
    return record, found_at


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
    key: Callable[[Row], Position],
    index: int,
    keep: Callable[[Row], bool] | None,
) -> tuple[list[Row], Headers]:
    """One page in the order of `key`. A token is the next row's key, so it outlives that row."""
    rows = list(rows)
    first = _parse_token(call, like=key(rows[0])) if rows else None
    in_order = await ordered(rows, key, reverse=call.parameters.flag("reverse"), first=first)
    return await _first_page(call, in_order, key, index, keep)


async def page_by_age(
    call: Call,
    rows: Iterable[Any],
    index: int,
    keep: Callable[[Any], bool] | None,
    where: Callable[[Any], bool],
) -> tuple[list[Any], Headers]:
    """Records that have a random id: oldest first, or by id if a prefix of it is given.

    `where` is a quick test, and `keep` may be a slow one.
    """
    if prefix := call.parameters.text("prefix").lower():
        rows = await selected(rows, lambda row: row.key.startswith(prefix) and where(row))
        return await page(call, rows, lambda row: (row.key,), index, keep)
    reverse, first = call.parameters.flag("reverse"), _parse_token(call, like=(0, ""))
    # A table is nearly in this order already. Ids break the ties only among the rows that are read.
    by_age = await ordered(rows, _AGE, reverse=reverse, first=first and first[0])
    in_order: Iterator[Any] = chain.from_iterable(
        sorted(peers, key=_AGE_AND_ID, reverse=reverse) for _, peers in groupby(by_age, _AGE)
    )
    if first:
        precedes = gt if reverse else lt
        in_order = dropwhile(lambda row: precedes(_AGE_AND_ID(row), first), in_order)
    wanted = (lambda row: where(row) and keep(row)) if keep else where
    return await _first_page(call, in_order, _AGE_AND_ID, index, wanted)


async def list_response(rows: Iterable[Row], to_wire: Callable[[Row], Any], headers: Headers) -> Response:
    """A long list is encoded in slices, between which the state moves on. None leaves a row out."""
    return json_response(b"".join([piece async for piece in _encoded(rows, to_wire)]), headers)


async def long_list_response(
    call: Call, rows: Iterable[Row], to_wire: Callable[[Row], Any], headers: Headers
) -> Response:
    """The same for rows without a bound. Many are sent as they are encoded, and so take no memory."""
    rest = iter(rows)
    start = list(islice(rest, _MOST_ROWS_AT_ONCE + 1))
    if len(start) <= _MOST_ROWS_AT_ONCE:
        return await list_response(start, to_wire, headers)
    pieces = _encoded(chain(start, rest), to_wire, is_pretty=call.parameters.switch("pretty"))
    return Response(200, {"Content-Type": JSON, **headers}, Stream(pieces, pieces))


async def _first_page(
    call: Call,
    rows: Iterator[Row],
    key: Callable[[Row], Position],
    index: int,
    keep: Callable[[Row], bool] | None,
) -> tuple[list[Row], Headers]:
    size, headers = call.parameters.number("per_page"), read_headers(index)
    shown = await matching(call, rows, keep or (lambda _: True), size + 1 if size else None)
    if size and len(shown) > size:
        headers["X-Nomad-NextToken"] = quote(".".join(map(str, key(shown.pop()))))
    return shown, headers


async def _encoded(
    rows: Iterable[Row], to_wire: Callable[[Row], Any], *, is_pretty: bool = False
) -> AsyncGenerator[bytes, None]:
    """The time that a row takes goes with its length, so slices are counted in bytes."""
    pending, separator = bytearray(b"["), b""
    for row in rows:
        if (document := to_wire(row)) is None:
            continue
        encoded = msgspec.json.encode(document)
        pending += separator
        pending += msgspec.json.format(encoded, indent=4) if is_pretty else encoded
        separator = b",\n" if is_pretty else b","
        if len(pending) >= _BYTES_PER_SLICE:
            yield bytes(pending)
            pending.clear()
            await asyncio.sleep(0)
    yield bytes(pending + b"]")


def _parse_token(call: Call, like: Position) -> Position | None:
    if not (token := call.parameters.text("next_token")):
        return None
    parts = unquote(token).split(".", len(like) - 1)
    try:
        return tuple(type(example)(part) for example, part in zip(like, parts, strict=True))
    except ValueError:
        raise call.parameters.invalid("next_token", "must come from this list's X-Nomad-NextToken") from None
