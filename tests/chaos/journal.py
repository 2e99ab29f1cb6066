"""What happened in a storm, and which checks failed."""

import threading
import time
import traceback
from collections import Counter
from dataclasses import dataclass
from http.client import HTTPException

from tests.harness.api import Reply

NO_ANSWER = Reply(0, {}, b"no answer")


@dataclass(frozen=True)
class Violation:
    check: str
    detail: str


class Journal:
    """For any thread."""

    def __init__(self):
        self.violations = []
        self.counts = Counter()
        self._lines = []
        self._lock = threading.Lock()

    def note(self, text):
        """With the time of day in UTC, as in the agents' logs."""
        seconds, fraction = divmod(time.time(), 1)
        self._lines.append(
            f"{time.strftime('%H:%M:%S', time.gmtime(seconds))}.{int(fraction * 100):02} {text}"
        )

    def count(self, what):
        with self._lock:
            self.counts[what] += 1

    def fail(self, check, detail):
        self.note(f"FAILED: {check}: {detail}")
        self.violations.append(Violation(check, detail))

    def timeline(self):
        return list(self._lines)


class Crew:
    """Threads that each repeat one step until the crew is closed."""

    def __init__(self, journal):
        self._journal = journal
        self._is_over = threading.Event()
        self._threads = []

    def repeat(self, step, pause):
        def run():
            try:
                while not self._is_over.wait(pause):
                    step()
            except Exception:
                self._journal.fail("the checks themselves run", traceback.format_exc())

        self._threads.append(threading.Thread(target=run, daemon=True))
        self._threads[-1].start()

    def close(self):
        """Steps that are under way go on."""
        self._is_over.set()

    def join(self):
        for thread in self._threads:
            thread.join()


def attempt(api, method, path, body=None, *, timeout):
    try:
        return api.request(method, path, body, timeout=timeout)
    except (OSError, HTTPException):
        return NO_ANSWER


def is_unknown(reply):
    """The write may have been made, and may yet be."""
    return reply is NO_ANSWER or reply.status >= 500
