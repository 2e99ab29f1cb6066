"""A disk as it travels: chunks, each a list of records. A record names one step in a tree, never a path."""

from typing import Annotated

from msgspec import Meta, Struct

CHUNK_BYTES = 64 << 10
RECORD_WEIGHT = 256  # What a record counts for in a chunk, beside its content.
MAX_ENTRIES = 1_000_000
MAX_DEPTH = 64
LEAST_LIMIT_MB = 4096  # Nothing holds a task to `ephemeral_disk.size`, so many a disk is larger.

_Id = Annotated[int, Meta(ge=0, lt=2**32 - 1)]
_Time = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]


class StreamError(Exception):
    """Another try would end the same way."""


class Entry(Struct, frozen=True, array_like=True, tag=True):
    name: bytes
    mode: Annotated[int, Meta(ge=0, le=0o7777)]
    owner: tuple[_Id, _Id]
    times: tuple[_Time, _Time]  # Of access and of change, in nanoseconds.


class Folder(Entry, frozen=True):
    """Its entries follow, and then a Close."""


class File(Entry, frozen=True):
    """Its Content follows, and then a Close."""


class Link(Entry, frozen=True):
    target: bytes


class Content(Struct, frozen=True, array_like=True, tag=True):
    data: bytes


class Close(Struct, frozen=True, array_like=True, tag=True):
    """One more than was opened ends the disk."""


Record = Folder | File | Link | Content | Close


def weight_of(record: Record) -> int:
    if isinstance(record, Link):
        return RECORD_WEIGHT + len(record.target)
    return RECORD_WEIGHT + (len(record.data) if isinstance(record, Content) else 0)
