"""A store in one SQLite file."""

import asyncio
import sqlite3
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path
from typing import TypeVar

from muster.store.store import Row, StoreError

Result = TypeVar("Result")

_APPLICATION_ID = int.from_bytes(b"MSTR")
# The thread gives up the interpreter's lock once a statement, and a busy loop is slow to hand it back.
_ROWS_PER_STATEMENT = 256
_SCHEMA = """
BEGIN;
CREATE TABLE records (
    collection TEXT NOT NULL, key TEXT NOT NULL, value BLOB NOT NULL, UNIQUE (collection, key)
);
CREATE TABLE position (last_index INTEGER NOT NULL);
INSERT INTO position VALUES (0);
PRAGMA application_id = {application_id};
PRAGMA user_version = {format_version};
COMMIT;
"""


class SqliteStore:
    def __init__(self, path: Path, format_version: int) -> None:
        """`format_version` is that of the records, which the caller owns."""
        self._path = path
        self._format_version = format_version
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="store")
        self._connection: sqlite3.Connection | None = None
        self._is_older = False  # Until the first write, the release that made it can still open it.

    async def load(self) -> tuple[int, list[Row]]:
        return await self._run("read", self._load)

    async def write(self, index: int, rows: Sequence[Row]) -> None:
        await self._run("write to", lambda: self._write(index, rows))

    async def close(self) -> None:
        if self._connection:
            await self._run("close", self._connection.close)
        self._thread.shutdown()

    async def _run(self, verb: str, work: Callable[[], Result]) -> Result:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, work)
        except (sqlite3.Error, OSError) as error:
            raise StoreError(f"cannot {verb} {self._path}: {error}") from error

    def _load(self) -> tuple[int, list[Row]]:
        if self._connection:
            self._connection.close()
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._connection = connection = sqlite3.connect(
            self._path, isolation_level=None, cached_statements=32
        )
        is_new = connection.execute("SELECT count(*) FROM sqlite_master").fetchone() == (0,)
        if not is_new:
            self._require_known_format(connection)
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute(f"PRAGMA journal_size_limit = {16 << 20}")
        # Keys are random, so a large store touches its whole index all the time.
        connection.execute(f"PRAGMA cache_size = -{32 << 10}")
        if is_new:
            connection.executescript(
                _SCHEMA.format(application_id=_APPLICATION_ID, format_version=self._format_version)
            )
        (index,) = connection.execute("SELECT last_index FROM position").fetchone()
        return index, [Row(*row) for row in connection.execute("SELECT collection, key, value FROM records")]

    def _require_known_format(self, connection: sqlite3.Connection) -> None:
        if connection.execute("PRAGMA application_id").fetchone() != (_APPLICATION_ID,):
            raise StoreError(f"{self._path} is a database of some other program")
        (found,) = connection.execute("PRAGMA user_version").fetchone()
        if found > self._format_version:
            raise StoreError(
                f"{self._path} has format version {found}, and this Muster reads up to "
                f"{self._format_version}; run the newer Muster that wrote it"
            )
        self._is_older = found < self._format_version

    def _write(self, index: int, rows: Sequence[Row]) -> None:
        connection = self._connection
        assert connection is not None, "load comes first"
        written = [row for row in rows if row.value is not None]
        deleted: dict[str, list[str]] = {}
        for row in rows:
            if row.value is None:
                deleted.setdefault(row.table, []).append(row.key)
        try:
            connection.execute("BEGIN IMMEDIATE")
            for chunk in _chunks(written):
                values = ",".join(["(?,?,?)"] * len(chunk))
                connection.execute(
                    f"INSERT INTO records VALUES {values} "
                    "ON CONFLICT (collection, key) DO UPDATE SET value = excluded.value",
                    tuple(chain.from_iterable(chunk)),
                )
            for table, all_keys in deleted.items():
                for keys in _chunks(all_keys):
                    marks = ",".join("?" * len(keys))
                    connection.execute(
                        f"DELETE FROM records WHERE collection = ? AND key IN ({marks})", (table, *keys)
                    )
            connection.execute("UPDATE position SET last_index = ?", (index,))
            if self._is_older:
                connection.execute(f"PRAGMA user_version = {self._format_version}")
            connection.execute("COMMIT")
            self._is_older = False
        finally:
            if connection.in_transaction:
                connection.execute("ROLLBACK")


def _chunks(items: list[Result]) -> list[list[Result]]:
    return [items[start : start + _ROWS_PER_STATEMENT] for start in range(0, len(items), _ROWS_PER_STATEMENT)]
