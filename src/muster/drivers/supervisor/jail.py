"""Builds a task's namespaces, in forks of the supervisor.

The task is the supervisor's own child, and the second process of its pid namespace. So its signals and its
exit status are plainly its own, which under a wrapper, or as process 1, they would not be.
"""

import os
import signal
import socket
import stat
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from muster.drivers.supervisor import kernel
from muster.drivers.supervisor.protocol import KEEPER_ID, Jail, Layer, User

Step = Callable[[str], None]
"""Names what is tried next, for the message should it fail."""

_KEEPER = User(uid=KEEPER_ID, gid=KEEPER_ID, groups=[], capabilities=0)
_SAFE = kernel.NO_SETUID | kernel.NO_DEVICES
_PLACE = os.O_PATH | os.O_NOFOLLOW


def become_keeper(
    program: str, ends: tuple[socket.socket, socket.socket], environment: dict[str, str]
) -> NoReturn:
    """Process 1 is `cat`, on a socket whose both ends it holds. The kernel reaps its orphans for it."""
    kernel.unshare(kernel.MOUNTS)
    executable = kernel.copy_of(program, kernel.READ_ONLY)
    for number in (0, 1):
        os.dup2(ends[0].fileno(), number)
    os.dup2(ends[1].fileno(), 2)
    os.chdir("/")
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    kernel.become(_KEEPER)
    os.execve(executable, ["cat"], environment)


def follow_keeper(keeper: int, end: socket.socket) -> None:
    """Its echo shows that it has loaded its libraries, and needs the host's files no more."""
    end.sendall(b".")
    end.recv(1)
    kernel.enter(keeper, kernel.MOUNTS)


def build(jail: Jail, cgroups: dict[str, str], step: Step) -> None:
    """In a mount namespace of its own. `cgroups` are shown at these paths, for runtimes to read."""
    step("make the task's namespaces")
    kernel.unshare(kernel.CGROUPS | (kernel.IPC if jail["has_own_ipc"] else 0))
    kernel.keep_mounts_from_host()
    step(f"mount {jail['root']}")
    root = kernel.copy_of(jail["root"], _SAFE, is_recursive=False)
    _attach(root, os.open(jail["root"], _PLACE | os.O_DIRECTORY))
    shown = [Layer(kind="bind", target=path, source=source, flags="r") for path, source in cgroups.items()]
    to_seal = []
    for layer in jail["layers"] + shown:
        step(f"mount {layer['source'] or layer['kind']} at {layer['target']}")
        if (mount := _add(root, layer)) is not None:
            to_seal.append(mount)
    step("enter the task's folder")
    for mount in to_seal:
        kernel.restrict(mount, kernel.READ_ONLY)
    kernel.make_root(root)


def _add(root: int, layer: Layer) -> int | None:
    """Returns a mount that is to be read-only once the others have their places in it."""
    kind, source, flags = layer["kind"], layer["source"], layer["flags"]
    above, _, name = layer["target"].rpartition("/")
    parent = _open_folder(root, above)
    try:
        if kind == "link":
            with suppress(FileExistsError):
                os.symlink(source, name, dir_fd=parent)
            return None
        restrictions = kernel.NO_SETUID if "d" in flags else _SAFE
        if kind == "bind":
            restrictions |= kernel.READ_ONLY if "r" in flags else 0
            mount = kernel.copy_of(source, restrictions, kernel.RECEIVING if "p" in flags else kernel.PRIVATE)
        elif kind == "seal":
            mount = kernel.copy_of(f"/proc/self/fd/{parent}/{name}", restrictions | kernel.READ_ONLY)
        else:
            options = dict(option.split("=") for option in source.split(",") if option)
            mount = kernel.new_file_system(kind, options, restrictions)
        with suppress(FileExistsError):
            if stat.S_ISDIR(os.fstat(mount).st_mode):
                os.mkdir(name, 0o755, dir_fd=parent)
            else:
                os.mknod(name, 0o644, dir_fd=parent)
        _attach(mount, os.open(name, _PLACE, dir_fd=parent))
        if kind != "bind" and "r" in flags:
            return mount
        os.close(mount)
        return None
    finally:
        os.close(parent)


def _attach(mount: int, place: int) -> None:
    kernel.attach(mount, place)
    os.close(place)


def _open_folder(root: int, path: str) -> int:
    """Makes what is missing. It follows no link: the task has had its root folder to itself before."""
    folder = os.dup(root)
    for name in filter(None, path.split("/")):
        with suppress(FileExistsError):
            os.mkdir(name, 0o755, dir_fd=folder)
        parent, folder = folder, os.open(name, _PLACE | os.O_DIRECTORY, dir_fd=folder)
        os.close(parent)
    return folder
