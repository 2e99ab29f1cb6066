"""Keeps reading from an agent for a command that waits, also while that agent restarts."""

import time
from collections.abc import Callable, Iterator
from typing import TypeVar

from muster.cli.output import warn
from muster.client.errors import ClientError

POLL_SECONDS = 0.25
MAX_OUTAGE_SECONDS = 60
_REST_PER_READING = 3  # So that a large answer keeps the agent busy for at most a quarter of the time.

Reading = TypeVar("Reading")


def poll(
    read: Callable[[], Reading], pause: float = 0, on_outage: Callable[[], None] = lambda: None
) -> Iterator[Reading]:
    """What `read` returns, now and then after each pause. A refusal that a retry cannot cure is raised."""
    failing_since = None
    while True:
        started = time.monotonic()
        try:
            reading = read()
        except ClientError as error:
            if error.is_lasting:
                raise
            if failing_since is None:
                failing_since = started
                on_outage()
                warn(f"{error}; trying again for {MAX_OUTAGE_SECONDS} s")
            if time.monotonic() - failing_since > MAX_OUTAGE_SECONDS:
                raise
            time.sleep(POLL_SECONDS)
            continue
        failing_since, spent = None, time.monotonic() - started
        yield reading
        time.sleep(max(pause or POLL_SECONDS, min(spent * _REST_PER_READING, 5)))
