"""Encoded answers, shared by all who read the same thing at the same index."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import msgspec

MAX_CACHED_ANSWERS = 10_000
MAX_CACHED_BYTES = 32 << 20


class Encoded(NamedTuple):
    body: bytes
    at_index: int
    is_filtered: bool  # ACLs have hidden a part of it.


class AnswerCache:
    """The key of an answer that ACLs can filter must tell whose permissions did."""

    def __init__(self) -> None:
        self._answers: OrderedDict[Hashable, Encoded] = OrderedDict()  # Least recently read first.
        self._bytes = 0

    def encoded(self, key: Hashable, index: int, build: Callable[[], Any]) -> bytes:
        """The index must advance whenever what `build` gives changes."""
        return (self.find(key, index) or self.keep(key, index, build())).body

    def find(self, key: Hashable, index: int) -> Encoded | None:
        if (found := self._answers.get(key)) is None or found.at_index != index:
            return None
        self._answers.move_to_end(key)
        return found

    def keep(self, key: Hashable, index: int, answer: Any, *, is_filtered: bool = False) -> Encoded:
        fresh = Encoded(msgspec.json.encode(answer), index, is_filtered)
        self._forget(key)
        # Asking for names that do not exist, or for one huge answer, must not push out all the others.
        if (answer or is_filtered) and len(fresh.body) <= MAX_CACHED_BYTES // 2:
            self._answers[key] = fresh
            self._bytes += len(fresh.body) + len(repr(key))
        while len(self._answers) > MAX_CACHED_ANSWERS or self._bytes > MAX_CACHED_BYTES:
            self._forget(next(iter(self._answers)))
        return fresh

    def _forget(self, key: Hashable) -> None:
        if key in self._answers:
            self._bytes -= len(self._answers.pop(key).body) + len(repr(key))
