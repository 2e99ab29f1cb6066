"""The latest lines of the agent's log, in memory. It does nothing unless a line is logged or asked for."""

import sys
import threading
import traceback
from collections import Counter, deque
from collections.abc import Mapping
from itertools import chain
from typing import Any

import msgspec

from muster.agent.stacks import frame_line

MAX_BYTES = 512 * 1024
MAX_CHARACTERS = 500  # Of each text in a line.
_MOST_ERRORS, _MOST_FRAMES = 4, 20
_OWN_KEYS = ("event", "level", "timestamp", "exc_info")


class RecentLog:
    """When it is full, the message that takes most room loses its oldest line. So a flood hides no other."""

    def __init__(self, max_bytes: int = MAX_BYTES) -> None:
        self._room = max_bytes
        self._lines: dict[str, deque[tuple[int, bytes]]] = {}  # By message, each with its number.
        self._bytes = Counter[str]()
        self._count = 0
        self._lock = threading.RLock()  # A finalizer may log at any point.

    def add(self, entry: Mapping[str, Any]) -> None:
        """`entry` is structlog's. Nothing that it refers to is kept alive."""
        event = _cut(str(entry["event"]))
        line = {
            "Time": entry["timestamp"],
            "Level": entry["level"],
            "Event": event,
            "Fields": {key: _plain(value) for key, value in entry.items() if key not in _OWN_KEYS},
        }
        if errors := _errors(entry.get("exc_info")):
            line["Errors"] = errors
        encoded = msgspec.json.encode(line)
        with self._lock:
            self._count += 1
            self._lines.setdefault(event, deque()).append((self._count, encoded))
            self._account(event, len(encoded))
            while self._room < 0:
                largest = max(self._bytes, key=self._bytes.__getitem__)
                self._account(largest, -len(self._lines[largest].popleft()[1]))

    def to_wire(self) -> dict[str, Any]:
        with self._lock:
            lines = sorted(chain.from_iterable(self._lines.values()))
            return {"Dropped": self._count - len(lines), "Lines": [msgspec.Raw(line) for _, line in lines]}

    def _account(self, event: str, gain: int) -> None:
        self._room -= gain
        self._bytes[event] += gain
        if not self._bytes[event]:
            del self._bytes[event], self._lines[event]


def _cut(text: str) -> str:
    return text[:MAX_CHARACTERS].encode(errors="replace").decode()


def _plain(value: object) -> object:
    """Of a record only the type, since its fields may hold a task's secrets."""
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value[:_MOST_FRAMES]]
    if value is None or isinstance(value, int | float):
        return value
    return _cut(value) if isinstance(value, str) else type(value).__name__


def _errors(exc_info: object) -> list[dict[str, object]]:
    """The one that was raised, and then its causes."""
    error = sys.exception() if exc_info is True else exc_info[1] if isinstance(exc_info, tuple) else exc_info
    errors: list[dict[str, object]] = []
    while isinstance(error, BaseException) and len(errors) < _MOST_ERRORS:
        frames = [frame_line(*each) for each in traceback.walk_tb(error.__traceback__)][-_MOST_FRAMES:]
        errors.append({"Type": type(error).__name__, "Message": _cut(str(error)), "Frames": frames})
        inner = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else None
        error = inner or error.__cause__ or error.__context__
    return errors
