"""What happened in one seed: a line for people, a count of each kind, and a digest of every byte."""

import hashlib
import sys
import traceback
from collections import Counter
from contextlib import contextmanager
from typing import NamedTuple

import structlog

from muster.text.duration import SECOND
from tests.sim.loop import Clock


class Failure(NamedTuple):
    check: str
    message: str


class Timeline:
    def __init__(self):
        self.clock = Clock(self.fail_with)
        self.lines = []
        self.counts = Counter()
        self.failure = None
        self._digest = hashlib.blake2b(digest_size=16)

    @property
    def digest(self):
        return self._digest.hexdigest()

    def trace(self, data):
        self._digest.update(b"%d %b" % (self.clock.now, data))

    def note(self, who, text, kind=""):
        if self.clock.is_stopped:
            return
        self.lines.append(f"{self.clock.now / SECOND:8.3f} {who:<8} {text}")
        self.trace(f"{who} {text}".encode())
        if kind:
            self.counts[kind] += 1

    def fail(self, check, message):
        """Ends the seed. It raises nothing, since the product's code would catch that."""
        if not self.clock.is_stopped:
            self.note("FAILED", f"{check}: {message.splitlines()[0]}")
            self.failure = Failure(check, message)
            self.clock.is_stopped = True

    def fail_with(self, who, error):
        self.fail("exception", f"{who}: {error!r}\n{''.join(traceback.format_exception(error))}")

    @contextmanager
    def taking_the_log(self, who):
        """`who()` names the process that runs."""

        def take(_logger, _level, event):
            if event.pop("exc_info", None):
                self.fail_with(who(), sys.exception())
            fields = "".join(f" {key}={value}" for key, value in event.items() if key != "event")
            self.note(who(), f"log: {event['event']}{fields}")
            raise structlog.DropEvent

        before = structlog.get_config()
        structlog.configure(processors=[take], wrapper_class=structlog.make_filtering_bound_logger("info"))
        try:
            yield
        finally:
            structlog.configure(**before)
