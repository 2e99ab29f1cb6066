"""A private file of lines, which makes way for a new one when it is full."""

import errno
import os
import re
import stat
from contextlib import suppress
from pathlib import Path

_MODE = 0o600


class RotatingFile:
    """Older files have a number after the name, and the highest is the latest."""

    def __init__(self, path: Path, most_bytes: int, most_older_files: int) -> None:
        self.path, self._most_bytes, self._most_older_files = path, most_bytes, most_older_files
        self._name = str(path)
        self._descriptor = -1
        self._identity = (0, 0)
        self.rotations = 0

    def append(self, lines: bytes) -> None:
        """All of them or none. Raises OSError."""
        size = self.prepare()
        if size and size + len(lines) > self._most_bytes:
            self._rotate()
            size = self.prepare()
        try:
            while lines:
                lines = lines[os.write(self._descriptor, lines) :]
        except OSError:
            with suppress(OSError):
                os.ftruncate(self._descriptor, size)
            self.close()
            raise

    def prepare(self) -> int:
        """Gives its size. If it was moved or deleted, as by logrotate, a new one is made. Raises OSError."""
        with suppress(FileNotFoundError):
            found = os.stat(self._name)  # noqa: PTH116 - A Path costs as much again.
            if self._descriptor >= 0 and (found.st_dev, found.st_ino) == self._identity:
                return found.st_size
        self.close()
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        flags = os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK
        self._descriptor = os.open(self._name, flags, _MODE)
        try:
            return self._take_over()
        except OSError:
            self.close()
            raise

    def close(self) -> None:
        descriptor, self._descriptor = self._descriptor, -1
        if descriptor >= 0:
            with suppress(OSError):
                os.close(descriptor)

    def _take_over(self) -> int:
        found = os.fstat(self._descriptor)
        if not stat.S_ISREG(found.st_mode):
            raise OSError(errno.EINVAL, "Not a regular file")
        if stat.S_IMODE(found.st_mode) != _MODE:
            os.fchmod(self._descriptor, _MODE)
        self._identity = (found.st_dev, found.st_ino)
        if found.st_size and os.pread(self._descriptor, 1, found.st_size - 1) != b"\n":  # After a power cut.
            return found.st_size + os.write(self._descriptor, b"\n")
        return found.st_size

    def _rotate(self) -> None:
        numbered = re.compile(re.escape(self.path.name) + r"\.([0-9]{6,})")
        older = sorted(
            (int(match[1]), file)
            for file in self.path.parent.iterdir()
            if (match := numbered.fullmatch(file.name))
        )
        self.path.rename(f"{self._name}.{older[-1][0] + 1 if older else 1:06}")
        self.rotations += 1
        if self._most_older_files:
            for _, file in older[: max(len(older) + 1 - self._most_older_files, 0)]:
                with suppress(OSError):
                    file.unlink()
