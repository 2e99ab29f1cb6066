"""The allocations' folders, laid out as Nomad's. Every method may block, and raises OSError."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from muster.model.task import Task
from muster.node.confinement import as_written, is_private, open_file, open_folder, resolve_inside

MAX_READ_BYTES = 4 << 20


class Workspace(Protocol):
    """Paths are taken from the allocation's folder, unless absolute, and cannot leave it."""

    def folder(self, allocation_id: str) -> Path: ...

    def prepare(self, allocation_id: str, tasks: Iterable[Task]) -> None: ...

    def exists(self, allocation_id: str, path: str) -> bool: ...

    def read(self, allocation_id: str, path: str) -> bytes: ...

    def write(self, allocation_id: str, path: str, content: bytes, mode: int, owner: tuple[int, int]) -> None:
        """Atomic and durable. -1 in `owner` leaves the user or the group as it is."""

    def allocation_ids(self) -> list[str]: ...

    def remove(self, allocation_id: str) -> None: ...

    def usage(self) -> tuple[float, float]:
        """The percentages of the file system's space and of its inodes that are used, as `df` has them."""


class DiskWorkspace:
    def __init__(self, root: Path) -> None:
        self._root = root

    def folder(self, allocation_id: str) -> Path:
        return self._root / allocation_id

    def prepare(self, allocation_id: str, tasks: Iterable[Task]) -> None:
        folder = self.folder(allocation_id)
        # Others cannot list it, but a task that changes its user must get through.
        self._root.mkdir(0o711, parents=True, exist_ok=True)
        folder.mkdir(exist_ok=True)
        shared = [("alloc", ("data", "logs", "tmp"))]
        for parent, names in shared + [(task.name, ("local", "secrets", "tmp")) for task in tasks]:
            with open_folder(folder, Path(parent), create=True) as descriptor:
                for name in names:
                    with suppress(FileExistsError):
                        os.mkdir(name, 0o700 if name == "secrets" else 0o755, dir_fd=descriptor)

    def exists(self, allocation_id: str, path: str) -> bool:
        return os.path.lexists(self.folder(allocation_id) / path)

    def read(self, allocation_id: str, path: str) -> bytes:
        folder = self.folder(allocation_id)
        with os.fdopen(open_file(folder, resolve_inside(folder, path)), "rb") as file:
            content = file.read(MAX_READ_BYTES + 1)
        if len(content) > MAX_READ_BYTES:
            raise OSError(errno.EFBIG, f"larger than {MAX_READ_BYTES} bytes", path)
        return content

    def write(self, allocation_id: str, path: str, content: bytes, mode: int, owner: tuple[int, int]) -> None:
        folder = self.folder(allocation_id)
        target = resolve_inside(folder, path)
        if is_private(as_written(folder, path)) and not is_private(target):
            raise PermissionError(errno.EACCES, "a link leads out of the task's private folder", path)
        temporary = f".render-{secrets.token_hex(8)}"
        with open_folder(folder, target.parent, create=True) as parent:
            descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=parent)
            try:
                with os.fdopen(descriptor, "wb") as file:
                    file.write(content)
                    file.flush()
                    if owner != (-1, -1):
                        os.fchown(descriptor, *owner)
                    os.fchmod(descriptor, mode)
                    os.fsync(descriptor)
                os.replace(temporary, target.name or ".", src_dir_fd=parent, dst_dir_fd=parent)
            except OSError as error:
                os.unlink(temporary, dir_fd=parent)
                raise OSError(error.errno, error.strerror, path) from None
            os.fsync(parent)

    def allocation_ids(self) -> list[str]:
        return [entry.name for entry in self._root.iterdir()] if self._root.exists() else []

    def remove(self, allocation_id: str) -> None:
        remove_tree(self.folder(allocation_id))

    def usage(self) -> tuple[float, float]:
        disk = os.statvfs(self._root)
        blocks, inodes = disk.f_blocks - disk.f_bfree, disk.f_files - disk.f_ffree
        return 100 * blocks / max(blocks + disk.f_bavail, 1), 100 * inodes / max(disk.f_files, 1)


def remove_tree(folder: Path) -> None:
    """Also where a task has left folders that even their owner may not write to."""
    try:
        shutil.rmtree(folder)
    except FileNotFoundError:
        return
    except PermissionError:
        for parent, names, _ in os.walk(folder):
            for path in (Path(parent, name) for name in names):
                if not path.is_symlink():
                    path.chmod(0o700)
        shutil.rmtree(folder)
