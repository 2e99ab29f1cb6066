"""Unpacks an archive into an empty folder, following no link."""

import bz2
import errno
import gzip
import lzma
import os
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from muster.model.artifact_source import TAR_FORMATS
from muster.node.artifacts.order import FetchError
from muster.node.artifacts.settings import ArtifactSettings
from muster.node.confinement import open_file, open_folder

MAX_DEPTH = 100
_OPENERS: dict[str, Callable[..., Any]] = {"": open, "gz": gzip.open, "bz2": bz2.open, "xz": lzma.open}
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, ValueError)


def unpack(file: Path, kind: str, folder: Path, name: str, settings: ArtifactSettings) -> None:
    """`name` is for a lone compressed file."""
    tree = _Tree(folder, settings)
    try:
        if kind == "zip":
            _unzip(file, tree)
        else:
            with _OPENERS[TAR_FORMATS.get(kind, kind)](file, "rb") as stream:
                if kind in TAR_FORMATS:
                    _untar(stream, tree)
                else:
                    tree.add_file(name, stream, 0o644)
    except (*_DAMAGE, RuntimeError, OSError) as error:  # A zip's unknown method or password is the second.
        if isinstance(error, OSError) and error.errno:
            raise
        raise FetchError(f"it is not a valid {kind} archive: {error}", is_recoverable=True) from None


class _Tree:
    def __init__(self, root: Path, settings: ArtifactSettings) -> None:
        self._root, self._settings = root, settings
        self._entries = self._bytes = 0

    def add_folder(self, name: str) -> None:
        with self._entry(name) as (parent, last), suppress(FileExistsError):
            os.mkdir(last, 0o755, dir_fd=parent)

    def add_file(self, name: str, content: IO[bytes], mode: int, modified: float | None = None) -> None:
        most = self._settings.decompression_size_limit
        with self._entry(name) as (parent, last):
            with suppress(FileNotFoundError):
                os.unlink(last, dir_fd=parent)
            descriptor = os.open(last, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=parent)
        with os.fdopen(descriptor, "wb") as file:
            while chunk := content.read(1 << 18):
                self._bytes += len(chunk)
                if 0 < most < self._bytes:
                    raise FetchError(f"it unpacks to more than {most} bytes (decompression_size_limit)")
                file.write(chunk)
            file.flush()
            os.fchmod(descriptor, mode & 0o755 | 0o400)
            if modified and 0 < modified < 2**33:
                os.utime(descriptor, (modified, modified))

    def add_symbolic_link(self, name: str, target: str) -> None:
        with self._entry(name) as (parent, last):
            with suppress(FileNotFoundError):
                os.unlink(last, dir_fd=parent)
            os.symlink(target, last, dir_fd=parent)

    def add_copy(self, name: str, original: str, mode: int) -> None:
        try:
            descriptor = open_file(self._root, _inside(original))
        except OSError:
            raise FetchError(f"its hard link {name!r} is not to an earlier file of its own") from None
        with os.fdopen(descriptor, "rb") as content:
            self.add_file(name, content, mode)

    @contextmanager
    def _entry(self, name: str) -> Iterator[tuple[int, str]]:
        self._entries += 1
        if 0 < (most := self._settings.decompression_file_count_limit) < self._entries:
            raise FetchError(f"it has more than {most} files (decompression_file_count_limit)")
        path = _inside(name)
        try:
            with open_folder(self._root, path.parent, create=True) as parent:
                yield parent, path.name or "."
        except OSError as error:
            if error.errno in (errno.ELOOP, errno.ENOTDIR):
                raise FetchError(f"its entry {name!r} lies behind a link or a file") from None
            raise


def _inside(name: str) -> Path:
    path = Path(name)
    if path.is_absolute() or ".." in path.parts:
        raise FetchError(f"its entry {name!r} leads out of the artifact")
    if len(path.parts) > MAX_DEPTH:
        raise FetchError(f"its folders are nested more than {MAX_DEPTH} deep")
    return path


def _untar(stream: IO[bytes], tree: _Tree) -> None:
    with tarfile.open(fileobj=stream, mode="r:") as archive:
        for member in archive:
            if member.size < 0:  # It would be read again and again.
                raise tarfile.ReadError("an entry has a negative size")
            if member.isdir():
                tree.add_folder(member.name)
            elif member.issym():
                tree.add_symbolic_link(member.name, member.linkname)
            elif member.islnk():
                tree.add_copy(member.name, member.linkname, member.mode)
            elif member.isreg() and (content := archive.extractfile(member)):
                tree.add_file(member.name, content, member.mode, member.mtime)
            else:
                raise FetchError(f"its entry {member.name!r} is a device or another special file")
        # The library takes a damaged header for the end. Reading on also checks the compression's own sum.
        stream.seek(max(stream.tell() - tarfile.BLOCKSIZE, archive.offset))
        if stream.read(tarfile.BLOCKSIZE).strip(b"\0"):
            raise tarfile.ReadError("a header is damaged")
        stream.read(1 << 20)


def _unzip(file: Path, tree: _Tree) -> None:
    with zipfile.ZipFile(file) as archive:
        for member in archive.infolist():
            mode = member.external_attr >> 16
            if member.filename.endswith("/"):
                tree.add_folder(member.filename)
                continue
            with archive.open(member) as content:
                if stat.S_ISLNK(mode):
                    tree.add_symbolic_link(member.filename, os.fsdecode(content.read(4096)))
                else:
                    tree.add_file(member.filename, content, mode & 0o777 or 0o644)
