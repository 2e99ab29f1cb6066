"""Makes many requests at once, within a time and a size, and accounts for each of them."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import msgspec

from muster.client.errors import ClientError
from muster.client.http import Parameter
from muster.client.nomad import NomadClient
from muster.debug.sieve import Shape

REQUEST_SECONDS = 20


@dataclass(frozen=True, eq=False)
class Want:
    member: str  # Its name in the archive.
    client: NomadClient
    route: tuple[str, ...]
    shape: Shape
    query: Mapping[str, Parameter] = field(default_factory=dict)
    then: "Callable[[Found], Iterable[Want]] | None" = None
    otherwise: "tuple[Want, ...]" = ()


@dataclass(frozen=True)
class Found:
    want: Want
    document: Any
    headers: Mapping[str, str]


class Lane:
    """Its threads are daemons, so an agent that answers by drips holds up nobody past the deadline."""

    def __init__(self, wants: Iterable[Want], *, workers: int, seconds: float, max_bytes: int) -> None:
        self._deadline, self._patience = time.monotonic() + seconds, min(seconds / 2, REQUEST_SECONDS)
        self._room = max_bytes
        self._changed = threading.Condition()
        self._waiting = deque(wants)
        self._open = dict.fromkeys(self._waiting)  # Those that wait, and those under way.
        self._found: list[Found] = []
        self._missing: dict[str, str] = {}
        self._is_over = False
        for _ in range(workers):
            threading.Thread(target=self._work, daemon=True).start()

    def finish(self) -> tuple[list[Found], dict[str, str]]:
        """What was found, and by member why the rest was not."""
        with self._changed:
            self._changed.wait_for(lambda: not self._open, self._deadline - time.monotonic())
            self._is_over = True
            self._changed.notify_all()
            late = {each.member: "the time was up: raise -timeout" for each in self._open}
            return list(self._found), self._missing | late

    def _work(self) -> None:
        while want := self._next():
            found, cause, more = None, "", want.otherwise
            try:
                found = self._fetch(want)
                more = tuple(want.then(found)) if want.then else ()
            except ClientError as error:
                cause = str(error)
            except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
                found, cause = None, "the answer is not what a Muster agent gives"
            with self._changed:
                if found:
                    self._found.append(found)
                else:
                    self._missing[want.member] = cause
                del self._open[want]
                self._waiting += more
                self._open |= dict.fromkeys(more)
                self._changed.notify_all()

    def _next(self) -> Want | None:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._is_over)
            return None if self._is_over else self._waiting.popleft()

    def _fetch(self, want: Want) -> Found:
        if self._room > 0:
            content, headers = want.client.fetch(
                "GET", want.route, want.query, timeout=self._patience, max_bytes=self._room
            )
            with self._changed:
                self._room -= len(content)
                fits = self._room >= 0
            if fits:
                return Found(want, msgspec.json.decode(content), headers)
        raise ClientError("the archive has reached its limit of size")
