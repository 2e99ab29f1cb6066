"""The server's stored format: one JSON row for each record."""

from collections.abc import Iterable

import msgspec

from muster.state.changes import Changes, Record
from muster.state.state import State
from muster.store.store import Row, StoreError, decode_row

FORMAT_VERSION = 1


def to_rows(state: State, changes: Iterable[Changes]) -> list[Row]:
    """Only the last change to each record is written."""
    latest: dict[tuple[str, object], Record | None] = {}
    for change in changes:
        for records, keep in ((change.put, True), (change.delete, False)):
            for record in records:
                table = state.tables[type(record)]
                latest[table.name, table.key_of(record)] = record if keep else None
    return [
        Row(name, msgspec.json.encode(key).decode(), msgspec.json.encode(record) if record else None)
        for (name, key), record in latest.items()
    ]


def from_rows(state: State, rows: Iterable[Row]) -> Changes:
    types = {table.name: row_type for row_type, table in state.tables.items()}
    records = []
    for row in rows:
        if row.table not in types:
            raise StoreError(f'the store holds "{row.table}", which only a newer Muster knows')
        records.append(decode_row(row, types[row.table]))
    return Changes(records)
