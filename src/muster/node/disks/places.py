"""Where a disk's parts lie while it changes hands. Everything here blocks, and raises OSError.

A disk is "alloc/data" and each task's "local". Its parts are gathered in the old allocation's LEAVING, or
written to the new one's PARTIAL. One rename then makes that the new one's ARRIVED, from where they go to
their places. So at any moment exactly one allocation has all of it, and every step can be repeated.
"""

import errno
import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from muster.node.confinement import open_folder
from muster.node.workspace import remove_tree

# No task's name has a backslash. Only the agent can enter these.
LEAVING, PARTIAL, ARRIVED = "disk\\leaving", "disk\\partial", "disk\\arrived"
SHARED = "alloc"  # A part is named after the folder that it lies in: this, or a task's.


def parts_of(task_names: Iterable[str]) -> list[str]:
    return [SHARED, *task_names]


def home_of(part: str) -> Path:
    return Path(part, "data" if part == SHARED else "local")


def has_arrived(folder: Path) -> bool:
    """ARRIVED stays when it is empty, as the mark of that."""
    return (folder / ARRIVED).is_dir()


def locate(folder: Path, parts: Iterable[str], *, has_run: bool) -> dict[str, Path]:
    """Those that an ended allocation has, relative to its folder. A link in the place of one is no part."""
    found = {}
    if has_run or has_arrived(folder):
        for part in parts:
            places = (Path(LEAVING, part), Path(ARRIVED, part), home_of(part))
            if place := next((each for each in places if _is_folder(folder, each)), None):
                found[part] = place
    return found


def move(old: Path, new: Path, found: dict[str, Path]) -> None:
    """`found` is from `locate`."""
    (old / LEAVING).mkdir(0o700, exist_ok=True)
    with open_folder(old, Path(LEAVING)) as leaving:
        for part, place in found.items():
            with open_folder(old, place.parent) as parent:
                os.rename(place.name, part, src_dir_fd=parent, dst_dir_fd=leaving)
    # One that was cut short while it unpacked still has empty folders, which must not pass for a disk.
    for part in found:
        with suppress(OSError), open_folder(old, Path(part)) as parent:
            os.rmdir(home_of(part).name, dir_fd=parent)
    accept(old / LEAVING, new)


def accept(gathered: Path, new: Path) -> None:
    _flush(gathered)
    gathered.rename(new / ARRIVED)
    _flush(new)


def discard_partial(folder: Path) -> None:
    remove_tree(folder / PARTIAL)


def unpack(folder: Path, parts: Iterable[str]) -> None:
    """Before any of its tasks has started. The parts themselves get the new allocation's owners and modes."""
    for part in parts:
        if not _is_folder(folder, Path(ARRIVED, part)):
            continue
        home = home_of(part)
        with open_folder(folder, Path(ARRIVED, part)) as inherited, open_folder(folder, home) as fresh:
            laid_out = os.fstat(fresh)
            os.fchown(inherited, laid_out.st_uid, laid_out.st_gid)
            os.fchmod(inherited, stat.S_IMODE(laid_out.st_mode))
            for path in list((folder / home).iterdir()):  # A dispatch payload.
                if not os.path.lexists(folder / ARRIVED / part / path.name):
                    os.rename(path.name, path.name, src_dir_fd=fresh, dst_dir_fd=inherited)
                elif path.is_dir():
                    remove_tree(path)
                else:
                    path.unlink()
        (folder / ARRIVED / part).rename(folder / home)
        _flush(folder / part)


def _is_folder(root: Path, path: Path) -> bool:
    try:
        with open_folder(root, path):
            return True
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
            return False
        raise


def _flush(folder: Path) -> None:
    with open_folder(folder, Path()) as descriptor:
        os.fsync(descriptor)
