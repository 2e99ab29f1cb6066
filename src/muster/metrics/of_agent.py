"""The series of every agent, and of every server."""

import resource
from collections.abc import Iterator, Mapping
from contextlib import suppress

import psutil

from muster import __version__
from muster.host.runtime import Runtime, sleep
from muster.host.timings import Timings
from muster.metrics.series import Metric, Row
from muster.server.server import Server
from muster.text.duration import MILLISECOND, SECOND

_LAG_INTERVAL = 250 * MILLISECOND

_BUILD = Metric("muster.build_info", "Always 1. Its labels describe the agent.")
_LAG = Metric("muster.loop.lag_seconds", "How late a timer of the event loop fired.", "histogram")
_EXPIRY = Metric("muster.certificate.expiry_timestamp_seconds", "When the certificate in use expires.")
_CPU = Metric("process.cpu_seconds_total", "The agent's user and system time.", "counter")
_RESIDENT = Metric("process.resident_memory_bytes", "The agent's resident memory.")
_START = Metric("process.start_time_seconds", "When the agent started.")
_OPEN_FILES = Metric("process.open_fds", "The agent's open files and connections.")
_MOST_FILES = Metric("process.max_fds", "How many it may have.")
_LEADS = Metric("muster.server.is_leader", "1 while this server leads.")
_IS_STALE = Metric("muster.server.is_stale", "1 while this server's answers are only the last known ones.")
_AGE = Metric("muster.server.stale_seconds", "For how long they have been.")
_COMMITS = Metric("muster.commit.duration_seconds", "How long a commit took to become durable.", "histogram")


async def measure_lag(timings: Timings, runtime: Runtime) -> None:
    while True:
        due = runtime.steady() + _LAG_INTERVAL
        await sleep(_LAG_INTERVAL)
        timings.note(max(runtime.steady() - due, 0))


def agent_rows(name: str, lag: Timings, expiries: Mapping[str, int]) -> Iterator[Row]:
    yield Row({"version": __version__, "name": name}, [(_BUILD, 1)])
    yield Row({}, [(_LAG, lag)])
    for certificate, time in expiries.items():
        yield Row({"certificate": certificate}, [(_EXPIRY, time // SECOND)])


def process_rows() -> list[Row]:
    """It blocks."""
    with suppress(OSError, psutil.Error):  # With no file left to open, the other series matter all the more.
        process = psutil.Process()
        times = process.cpu_times()
        values = [
            (_CPU, times.user + times.system),
            (_RESIDENT, process.memory_info().rss),
            (_START, process.create_time()),
            (_OPEN_FILES, process.num_fds()),
            (_MOST_FILES, resource.getrlimit(resource.RLIMIT_NOFILE)[0]),
        ]
        return [Row({}, values)]
    return []


def server_rows(server: Server) -> Iterator[Row]:
    age = server.age
    yield Row({}, [(_LEADS, int(server.leads)), (_IS_STALE, int(age > 0)), (_AGE, age / SECOND)])
    yield Row({}, [(_COMMITS, server.commit_timings)])
