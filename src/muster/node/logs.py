"""Reads a task's rotated log files as one stream."""

import errno
import os
import stat
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from muster.host.runtime import Runtime, sleep
from muster.model.report import TaskReport
from muster.node.confinement import has_private_name, open_file, open_folder
from muster.rpc.calls import CallError, Replies
from muster.rpc.requests import FileChunk, ReadLogs
from muster.text.duration import MILLISECOND, SECOND
from muster.wire.decode import printable

CHUNK_BYTES = 128 * 1024
HEARTBEAT_INTERVAL = SECOND

_LOG_FOLDER = Path("alloc/logs")
_SHORTEST_PAUSE = 20 * MILLISECOND
_LONGEST_PAUSE = 250 * MILLISECOND


class Poller:
    """Paces a reader that waits for a file to grow."""

    def __init__(self) -> None:
        self._pause = _SHORTEST_PAUSE
        self._silence = HEARTBEAT_INTERVAL  # The first reply is due at once: the answer's head waits for it.

    def reset(self) -> None:
        self._pause, self._silence = _SHORTEST_PAUSE, 0

    def take_heartbeat(self) -> bool:
        is_due = self._silence >= HEARTBEAT_INTERVAL
        if is_due:
            self._silence = 0
        return is_due

    async def pause(self) -> None:
        await sleep(self._pause)
        self._silence += self._pause
        self._pause = min(2 * self._pause, _LONGEST_PAUSE)


class _Position(NamedTuple):
    number: int  # The N of "task.stdout.N".
    offset: int


def read_part(folder: Path, resolved: Path, offset: int, count: int) -> tuple[bytes, int]:
    """Up to `count` bytes, and the file's size."""
    descriptor = open_file(folder, resolved)
    try:
        if has_private_name(folder, details := os.fstat(descriptor)):
            raise PermissionError(errno.EACCES, "reading secret file prohibited")
        return os.pread(descriptor, count, offset), details.st_size
    finally:
        os.close(descriptor)


async def read_logs(
    folder: Path, request: ReadLogs, task_report: Callable[[str], TaskReport | None], runtime: Runtime
) -> Replies:
    task = task_report(request.task)
    if task is None:
        raise CallError(400, f'unknown task name "{printable(request.task)}"')
    stem = f"{request.task}.{request.stream}."
    sizes = await runtime.offload(partial(_sizes, folder, stem))
    if not sizes:
        if not task.started_at:
            raise CallError(404, f'task "{request.task}" not started yet. No logs available')
        raise CallError(404, f'log entry for task "{request.task}" and log type "{request.stream}" not found')
    position = _locate(sizes, request.offset, request.from_end)
    # Without `follow`, what is written from now on is left out, or a busy log would never end.
    end = None if request.follow else _Position(*max(sizes.items()))
    poller = Poller()
    while True:
        task = task_report(request.task)  # Asked before the read, so that its last words are in the files.
        data, position = await runtime.offload(partial(_read_on, folder, stem, position, end))
        if data:
            poller.reset()
            yield FileChunk(
                path=f"{_LOG_FOLDER}/{stem}{position.number}", end_offset=position.offset, data=data
            )
        elif end or task is None or task.state == "dead":
            return
        else:
            if poller.take_heartbeat():
                yield FileChunk()
            await poller.pause()


def _sizes(folder: Path, stem: str) -> dict[int, int]:
    """By number, oldest first."""
    sizes = {}
    with suppress(FileNotFoundError), open_folder(folder, _LOG_FOLDER) as logs, os.scandir(logs) as entries:
        for entry in entries:
            number = entry.name.removeprefix(stem)
            if entry.name.startswith(stem) and number.isdecimal() and str(int(number)) == number:
                with suppress(FileNotFoundError):
                    if stat.S_ISREG((details := entry.stat(follow_symlinks=False)).st_mode):
                        sizes[int(number)] = details.st_size
    return dict(sorted(sizes.items()))


def _locate(sizes: dict[int, int], offset: int, from_end: bool) -> _Position:
    if from_end:
        offset = max(0, sum(sizes.values()) - offset)
    for number, size in sizes.items():
        if offset < size:
            return _Position(number, offset)
        offset -= size
    return _Position(*max(sizes.items()))


def _read_on(folder: Path, stem: str, position: _Position, end: _Position | None) -> tuple[bytes, _Position]:
    """The next bytes, and the position after them.

    The files are listed before they are read, so one that has a successor is known to be complete.
    """
    for number, size in _sizes(folder, stem).items():
        if number < position.number or (end and number > end.number):
            continue
        # A file that has become shorter was emptied to make room.
        offset = position.offset if number == position.number and position.offset <= size else 0
        position = _Position(number, offset)
        count = min(CHUNK_BYTES, (min(size, end.offset) if end and number == end.number else size) - offset)
        with suppress(FileNotFoundError):
            if count > 0 and (data := read_part(folder, _LOG_FOLDER / f"{stem}{number}", offset, count)[0]):
                return data, _Position(number, offset + len(data))
    return b"", position
