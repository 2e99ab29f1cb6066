"""The Unix socket in each task's secrets folder, on which it reaches the agent's API."""

import asyncio
import os
import socket
import stat
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from weakref import WeakValueDictionary

from muster.model.task import API_SOCKET
from muster.node.confinement import open_folder

Serve = Callable[[socket.socket, str], Awaitable[None]]
"""Answers on a socket until it is cancelled. The text names the task, for the audit log."""


class TaskSockets:
    def __init__(self) -> None:
        self._serve: asyncio.Future[Serve] = asyncio.get_running_loop().create_future()
        # By these two, the socket of a task's last process is gone before that of its next is made.
        self._turns = WeakValueDictionary[tuple[Path, str], asyncio.Lock]()
        self._thread = ThreadPoolExecutor(1, "task-sockets")

    def offer(self, serve: Serve) -> None:
        """Until then, connections wait."""
        self._serve.set_result(serve)

    async def keep(self, folder: Path, task: str, on_listening: Callable[[], None]) -> None:
        """`folder` is the allocation's. Runs until it is cancelled, or raises OSError."""
        async with self._turns.setdefault((folder, task), asyncio.Lock()):
            undo = ExitStack()
            try:
                listener = await asyncio.wrap_future(self._thread.submit(_listen, folder, task, undo))
                on_listening()
                serve = await asyncio.shield(self._serve)
                await serve(listener, f"task:{folder.name}/{task}")
            finally:
                self._thread.submit(undo.close)


def _listen(folder: Path, task: str, undo: ExitStack) -> socket.socket:
    """Through the folder's descriptor, so that no link is followed, and its path may be of any length."""
    path = Path(task, API_SOCKET)
    parent = undo.enter_context(open_folder(folder, path.parent))
    _unlink(path.name, parent)
    listener = undo.enter_context(socket.socket(socket.AF_UNIX))
    listener.bind(f"/proc/self/fd/{parent}/{path.name}")
    undo.callback(_unlink, path.name, parent)
    # The folder decides who may connect. This descriptor is of the file itself, even if that is now a link.
    file = os.open(path.name, os.O_PATH | os.O_NOFOLLOW, dir_fd=parent)
    try:
        if stat.S_ISSOCK(os.fstat(file).st_mode):
            Path(f"/proc/self/fd/{file}").chmod(0o666)
    finally:
        os.close(file)
    listener.listen(socket.SOMAXCONN)
    return listener


def _unlink(name: str, parent: int) -> None:
    with suppress(FileNotFoundError):
        os.unlink(name, dir_fd=parent)
