"""Encoded answers, shared by all who read the same thing at the same index."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any

import msgspec

MAX_CACHED_ANSWERS = 10_000
MAX_CACHED_BYTES = 32 << 20


class AnswerCache:
    def __init__(self) -> None:
        self._answers: OrderedDict[Hashable, tuple[int, bytes]] = OrderedDict()  # Least recently read first.
        self._bytes = 0

    def encoded(self, key: Hashable, index: int, build: Callable[[], Any]) -> bytes:
        """The index must advance whenever what `build` gives changes."""
        cached_index, body = self._answers.get(key, (None, b""))
        if cached_index == index:
            self._answers.move_to_end(key)
            return body
        answer = build()
        fresh = msgspec.json.encode(answer)
        self._forget(key)
        # Asking for names that do not exist, or for one huge answer, must not push out all the others.
        if answer and len(fresh) <= MAX_CACHED_BYTES // 2:
            self._answers[key] = (index, fresh)
            self._bytes += len(fresh) + len(repr(key))
        while len(self._answers) > MAX_CACHED_ANSWERS or self._bytes > MAX_CACHED_BYTES:
            self._forget(next(iter(self._answers)))
        return fresh

    def _forget(self, key: Hashable) -> None:
        if key in self._answers:
            self._bytes -= len(self._answers.pop(key)[1]) + len(repr(key))
