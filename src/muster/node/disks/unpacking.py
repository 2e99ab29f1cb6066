"""Writes another node's chunks, trusting none. It blocks, and raises OSError or StreamError."""

import os
import stat
from collections.abc import Iterable
from pathlib import Path

import msgspec

from muster.node.disks.stream import (
    MAX_DEPTH,
    MAX_ENTRIES,
    Close,
    Content,
    Entry,
    File,
    Folder,
    Link,
    Record,
    StreamError,
    weight_of,
)

_DECODER = msgspec.msgpack.Decoder(list[Record])
_FOLDER_FLAGS = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


class Unpacker:
    """It writes only into what it has just made, by descriptor, so no name or link can lead it elsewhere."""

    def __init__(self, folder: Path, parts: Iterable[str], limit_mb: int) -> None:
        folder.mkdir(0o700)
        self._open: list[tuple[int, Entry | None]] = [(os.open(folder, _FOLDER_FLAGS), None)]
        self._parts = set(map(os.fsencode, parts))
        self._limit_mb = limit_mb
        self._entries = 0
        self.size = 0
        self.weight = 0

    @property
    def is_complete(self) -> bool:
        return not self._open

    def take(self, chunk: bytes) -> None:
        try:
            records = _DECODER.decode(chunk)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise StreamError(f"what was sent is malformed: {error}") from None
        for record in records:
            if self.is_complete:
                raise StreamError("what was sent goes on after its end")
            self._take(record)
            self.weight += weight_of(record)

    def close(self) -> None:
        while self._open:
            os.close(self._open.pop()[0])

    def _take(self, record: Record) -> None:
        descriptor, current = self._open[-1]
        if isinstance(record, Close):
            if current:
                _give_attributes(descriptor, current)
            os.fsync(descriptor)
            os.close(self._open.pop()[0])
        elif isinstance(record, Content) != isinstance(current, File):
            raise StreamError("what was sent is out of order")
        elif isinstance(record, Content):
            self._write(descriptor, record.data)
        else:
            self._require_allowed(record)
            self._make(descriptor, record)

    def _write(self, descriptor: int, data: bytes) -> None:
        self.size += len(data)
        if not data:
            raise StreamError("what was sent has a piece without content")
        if self.size > self._limit_mb << 20:
            raise StreamError(f"it is larger than {self._limit_mb:,} MB; raise ephemeral_disk.size")
        while data:
            data = data[os.write(descriptor, data) :]

    def _require_allowed(self, entry: Entry) -> None:
        name, self._entries = entry.name, self._entries + 1
        if name in (b"", b".", b"..") or b"/" in name or b"\0" in name:
            raise StreamError("what was sent has a name that no file can have")
        if isinstance(entry, Link) and b"\0" in entry.target:
            raise StreamError("what was sent has a link with a NUL character")
        if len(self._open) == 1 and not (isinstance(entry, Folder) and name in self._parts):
            raise StreamError("what was sent has a part that was not asked for")
        if isinstance(entry, Folder) and len(self._open) > MAX_DEPTH:
            raise StreamError(f"its folders are nested more than {MAX_DEPTH} deep")
        if self._entries > MAX_ENTRIES:
            raise StreamError(f"it has more than {MAX_ENTRIES:,} files")

    def _make(self, parent: int, entry: Entry) -> None:
        if isinstance(entry, Link):
            os.symlink(entry.target, entry.name, dir_fd=parent)
            if os.geteuid() == 0:
                os.chown(entry.name, *entry.owner, dir_fd=parent, follow_symlinks=False)
            os.utime(entry.name, ns=entry.times, dir_fd=parent, follow_symlinks=False)
        elif isinstance(entry, Folder):
            os.mkdir(entry.name, 0o700, dir_fd=parent)
            self._open.append((os.open(entry.name, _FOLDER_FLAGS, dir_fd=parent), entry))
        else:
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
            self._open.append((os.open(entry.name, flags, 0o600, dir_fd=parent), entry))


def _give_attributes(descriptor: int, entry: Entry) -> None:
    if os.geteuid() == 0:
        os.fchown(descriptor, *entry.owner)
    # Or one node could plant a program on another that runs as root.
    barred = stat.S_ISUID | stat.S_ISGID if isinstance(entry, File) else 0
    os.fchmod(descriptor, entry.mode & ~barred)
    os.utime(descriptor, ns=entry.times)
