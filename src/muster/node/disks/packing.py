"""Reads a disk into chunks, following no link. It blocks, and raises OSError or StreamError."""

import os
import stat
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import msgspec

from muster.node.confinement import has_private_name, open_folder
from muster.node.disks import stream
from muster.node.disks.stream import CHUNK_BYTES, MAX_DEPTH, Close, Content, Record, StreamError

_Records = Generator[Record, None, None]


def pack(folder: Path, found: dict[str, Path]) -> Generator[bytes, None, None]:
    """`found` is from `locate`."""
    chunk: list[Record] = []
    weight = 0
    with closing(_disk(folder, found)) as records:
        for record in records:
            if weight >= CHUNK_BYTES:
                yield msgspec.msgpack.encode(chunk)
                chunk, weight = [], 0
            chunk.append(record)
            weight += stream.weight_of(record)
    yield msgspec.msgpack.encode(chunk)


def _disk(root: Path, found: dict[str, Path]) -> _Records:
    with ExitStack() as stack:
        # All at once, so that a later move takes no part away.
        parts = {part: stack.enter_context(open_folder(root, place)) for part, place in found.items()}
        for part, descriptor in parts.items():
            yield from _folder(root, part, descriptor, 1)
    yield Close()


def _folder(root: Path, name: str, descriptor: int, depth: int) -> _Records:
    if depth > MAX_DEPTH:
        raise StreamError(f"its folders are nested more than {MAX_DEPTH} deep")
    own = os.fstat(descriptor)
    yield stream.Folder(*_described(name, own))
    with os.scandir(descriptor) as entries:
        for entry in entries:
            seen = entry.stat(follow_symlinks=False)
            if stat.S_ISLNK(seen.st_mode):
                target = os.fsencode(os.readlink(entry.name, dir_fd=descriptor))
                yield stream.Link(*_described(entry.name, seen), target)
            elif stat.S_ISREG(seen.st_mode):
                yield from _file(root, entry.name, descriptor)
            elif stat.S_ISDIR(seen.st_mode) and seen.st_dev == own.st_dev:  # Else something is mounted there.
                with _opened(entry.name, descriptor, os.O_DIRECTORY) as inner:
                    yield from _folder(root, entry.name, inner, depth + 1)
    yield Close()


def _file(root: Path, name: str, parent: int) -> _Records:
    with _opened(name, parent, os.O_NONBLOCK) as descriptor:
        seen = os.fstat(descriptor)
        if stat.S_ISREG(seen.st_mode) and not has_private_name(root, seen):
            yield stream.File(*_described(name, seen))
            while data := os.read(descriptor, CHUNK_BYTES):
                yield Content(data)
            yield Close()


def _described(name: str, seen: os.stat_result) -> tuple[bytes, int, tuple[int, int], tuple[int, int]]:
    access, change = (max(-(2**63), min(each, 2**63 - 1)) for each in (seen.st_atime_ns, seen.st_mtime_ns))
    return os.fsencode(name), stat.S_IMODE(seen.st_mode), (seen.st_uid, seen.st_gid), (access, change)


@contextmanager
def _opened(name: str, parent: int, flags: int) -> Iterator[int]:
    descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | flags, dir_fd=parent)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
