"""Copies a container's output from the engine to the allocation's log files."""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from muster.drivers.docker.engine import FRAME_HEAD, RefusalError
from muster.drivers.docker.link import Link
from muster.drivers.docker.log_files import LogFiles, Message
from muster.drivers.docker.records import Record
from muster.drivers.driver import DriverError
from muster.host.runtime import sleep
from muster.text.duration import MILLISECOND

_TIME_BYTES = len("2006-01-02T15:04:05.000000000Z")
_OVERLAP_SECONDS = 2  # The two streams are not quite in the order of their times.
_SMALL_BATCH_BYTES = 16 * 1024
_GATHERING = 20 * MILLISECOND


class LogCopier:
    def __init__(self, record: Record, folder: Path) -> None:
        """Blocks."""
        self._record = record
        self._files = [
            LogFiles(record.log_prefix, stream, record.log_config, folder) for stream in ("stdout", "stderr")
        ]
        self._rest = b""

    async def run(self, link: Link, ended: asyncio.Event) -> None:
        """Until the last byte. An engine that follows can miss the last lines, so it is asked once more."""
        while not ended.is_set():
            try:
                await link.patiently(partial(self._read, link, ended))
            except RefusalError as error:
                if error.status == 501:  # Its logging driver keeps nothing.
                    return
            except DriverError:  # The engine keeps the output, so a later try loses nothing.
                pass
            with suppress(TimeoutError):
                await asyncio.wait_for(ended.wait(), 1)
        with suppress(DriverError):
            await link.patiently(partial(self._read, link, None))

    async def _read(self, link: Link, follow_until: asyncio.Event | None) -> None:
        query = {"stdout": 1, "stderr": 1, "timestamps": 1, "follow": int(follow_until is not None)}
        if seen := min(each.seen for each in self._files):
            query["since"] = int(datetime.fromisoformat(seen).timestamp()) - _OVERLAP_SECONDS
        self._rest = b""
        for each in self._files:
            each.rewind()
        path = f"/containers/{self._record.container_id}/logs"
        async with link.engine.stream("GET", path, params=query) as response:
            while data := await response.content.readany():
                await asyncio.to_thread(self._take, data)
                if len(data) < _SMALL_BATCH_BYTES and follow_until and not follow_until.is_set():
                    await sleep(_GATHERING)
        if self._record.has_terminal and self._rest and not follow_until:
            await asyncio.to_thread(self._files[0].take, [last := _message(self._rest)], last[0])

    def _take(self, data: bytes) -> None:
        split = _split_lines if self._record.has_terminal else _split_frames
        streams, self._rest = split(self._rest + data)
        if seen := max((messages[-1][0] for messages in streams if messages), default=""):
            for files, messages in zip(self._files, streams, strict=True):
                files.take(messages, seen)


def _message(stamped: bytes) -> Message:
    """Some logging drivers give the engine's local time, which would not sort when the clocks change."""
    stamp, _, content = stamped.partition(b" ")
    time = stamp.decode(errors="replace")
    if len(time) > _TIME_BYTES:
        with suppress(ValueError):
            universal = datetime.fromisoformat(time).astimezone(UTC)
            time = f"{universal:%Y-%m-%dT%H:%M:%S}{time[time.index('.') : _TIME_BYTES - 1]}Z"
    return time[:_TIME_BYTES], content


def _split_frames(data: bytes) -> tuple[tuple[list[Message], ...], bytes]:
    streams: tuple[list[Message], ...] = ([], [])
    start = 0
    while (body := start + FRAME_HEAD.size) <= len(data):
        stream, size = FRAME_HEAD.unpack_from(data, start)
        if body + size > len(data):
            break
        if stream in (1, 2):  # 3 is the engine's own complaint.
            streams[stream - 1].append(_message(data[body : body + size]))
        start = body + size
    return streams, data[start:]


def _split_lines(data: bytes) -> tuple[tuple[list[Message], ...], bytes]:
    """A terminal's output has no frames. The pieces of a long line all begin with the same time."""
    messages, start = [], 0
    while (body := start + _TIME_BYTES + 1) <= len(data):
        line_end = data.find(b"\n", body) + 1
        piece_end = data.find(data[start:body], body, line_end or len(data))
        if not (end := piece_end if piece_end > 0 else line_end):
            break
        if data[start : start + 1].isdigit():
            messages.append(_message(data[start:end]))
        start = end
    return (messages, []), data[start:]
