"""Writes one stream of a container's output to rotated files, each byte once. All of this blocks.

The engine can send everything again from a given time. So a bookmark says which message comes next, and how
large the file was then. Whatever the file has beyond that size is left out when it comes again.
"""

import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import msgspec

from muster.model.task import LogConfig

Message = tuple[str, bytes]  # Its time, as text that sorts, and its content.

_BOOKMARK_BYTES = 256  # Always the same, so that one write replaces it.
_WHOLE_SECONDS = len("2006-01-02T15:04:05")
_LINE_SEARCH_BYTES = 4096  # A file ends at a line break this close to its limit.


class _Bookmark(msgspec.Struct):
    seen: str = ""  # The time up to which the engine's output has been looked through for this stream.
    time: str = ""  # Of the last message that is wholly written.
    count: int = 0  # Of such messages with that very time.
    ahead: int = 0  # Bytes of later messages that had been written too,
    index: int = -1  # when this file
    size: int = 0  # had this size.


class LogFiles:
    """Output that cannot be written is dropped."""

    def __init__(self, prefix: str, stream: str, config: LogConfig, folder: Path) -> None:
        self._folder, self._stem = Path(prefix).parent, f"{Path(prefix).name}.{stream}."
        self._max_files, self._max_bytes = max(config.max_files, 1), max(config.max_file_size_mb, 1) << 20
        self._bookmark_file = folder / stream
        self._mark = _Bookmark()
        self._repeats: int | None = None  # How many messages of the bookmark's time are still to be skipped.
        with suppress(OSError, msgspec.DecodeError):
            self._mark = msgspec.json.decode(self._bookmark_file.read_bytes(), type=_Bookmark)
        is_resumed = self._mark.index >= 0
        with suppress(OSError), self._opened() as file:  # Readers expect a file even if the task is silent.
            size = os.fstat(file).st_size
            self._mark.ahead += max(size - self._mark.size, 0) if is_resumed else 0
            self._mark.size = size
            self._save()

    @property
    def seen(self) -> str:
        return self._mark.seen

    def rewind(self) -> None:
        """What comes next starts at or before the bookmark."""
        self._repeats = self._mark.count

    def take(self, messages: list[Message], seen: str) -> None:
        """`seen` is the time of the last message of either stream that came with these."""
        fresh = [each for each in messages if not self._is_repeat(each[0])]
        if not fresh and seen[:_WHOLE_SECONDS] <= self._mark.seen[:_WHOLE_SECONDS]:
            return
        mark, data = self._mark, b"".join(content for _, content in fresh)
        with suppress(OSError):
            while mark.ahead < len(data):
                self._write(data[mark.ahead :])
        mark.ahead, mark.seen = max(mark.ahead - len(data), 0), seen
        for time, _ in fresh:
            mark.time, mark.count = time, mark.count + 1 if time == mark.time else 1
        with suppress(OSError):
            self._save()

    def _is_repeat(self, time: str) -> bool:
        if self._repeats is None:
            return False
        if time < self._mark.time:
            return True
        self._repeats = self._repeats - 1 if time == self._mark.time and self._repeats else None
        return self._repeats is not None

    def _write(self, data: bytes) -> None:
        """As much as the present file takes."""
        mark = self._mark
        with self._opened() as file:
            if (size := os.fstat(file).st_size) != mark.size:  # Somebody has emptied or deleted it.
                mark.size = size
                self._save()
            room = max(self._max_bytes - size, 0)
            if is_last := len(data) > room:
                cut = data.rfind(b"\n", max(room - _LINE_SEARCH_BYTES, 0), room) + 1
                data = data[: cut or (room if room > _LINE_SEARCH_BYTES else 0)]
            written = os.write(file, data)
        mark.ahead, mark.size = mark.ahead + written, size + written
        if is_last:
            mark.index, mark.size = mark.index + 1, 0
            self._save()

    def _save(self) -> None:
        file = os.open(self._bookmark_file, os.O_WRONLY | os.O_CREAT, 0o600)
        try:
            os.write(file, msgspec.json.encode(self._mark).ljust(_BOOKMARK_BYTES))
        finally:
            os.close(file)

    @contextmanager
    def _opened(self) -> Iterator[int]:
        """A task can put a link or a FIFO in the place of the file, of "logs" and of "alloc"."""
        with ExitStack() as stack:

            def opened(name: str | Path, flags: int, within: int | None) -> int:
                descriptor = os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o644, dir_fd=within)
                stack.callback(os.close, descriptor)
                return descriptor

            folder = opened(
                self._folder.name, os.O_DIRECTORY, opened(self._folder.parent, os.O_DIRECTORY, None)
            )
            if not self._mark.size:
                self._tidy(folder)
            file = opened(f"{self._stem}{self._mark.index}", os.O_WRONLY | os.O_CREAT | os.O_APPEND, folder)
            if not stat.S_ISREG((details := os.fstat(file)).st_mode) or details.st_nlink != 1:
                raise OSError("the log is not a plain file")
            yield file

    def _tidy(self, folder: int) -> None:
        endings = (
            name.removeprefix(self._stem) for name in os.listdir(folder) if name.startswith(self._stem)
        )
        indexes = [int(each) for each in endings if each.isascii() and each.isdigit() and len(each) < 18]
        if self._mark.index < 0:
            self._mark.index = max(indexes, default=0)
        for index in indexes:
            if index <= self._mark.index - self._max_files:
                with suppress(OSError):
                    os.unlink(f"{self._stem}{index}", dir_fd=folder)
