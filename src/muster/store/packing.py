"""Rows as gzip of text: a line each, with tabs between table, key and value. No value deletes the row."""

import asyncio
import zlib
from collections.abc import AsyncIterator, Iterable

from muster.store.store import Row, StoreError

GZIP = 31
_BYTES_PER_SLICE = 256 << 10  # A few milliseconds of work.


async def pack(rows: Iterable[Row], piece_bytes: int) -> AsyncIterator[bytes]:
    """One gzip stream, in at least one piece. All but the last have exactly that size."""
    compressor, packed, unbroken = zlib.compressobj(1, wbits=GZIP), bytearray(), 0
    for row in rows:
        line = b"%b\t%b\t%b\n" % (row.table.encode(), row.key.encode(), row.value or b"")
        packed += compressor.compress(line)
        unbroken += len(line)
        if unbroken > _BYTES_PER_SLICE:
            unbroken = 0
            await asyncio.sleep(0)
        while len(packed) > piece_bytes:
            yield bytes(packed[:piece_bytes])
            del packed[:piece_bytes]
    packed += compressor.flush()
    for start in range(0, len(packed), piece_bytes):
        yield bytes(packed[start : start + piece_bytes])


def unpack(packed: bytes, origin: str) -> list[Row]:
    """Raises StoreError, which names the origin."""
    try:
        lines = (line.split(b"\t") for line in zlib.decompress(packed, GZIP).splitlines())
        return [Row(table.decode(), key.decode(), value or None) for table, key, value in lines]
    except (zlib.error, ValueError) as error:
        raise StoreError(f"{origin} is damaged: {error}") from None
