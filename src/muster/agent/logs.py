"""The agent's own log, on standard error and in memory."""

import logging
import sys
from contextlib import suppress
from datetime import UTC, datetime

import structlog
from structlog.typing import EventDict

from muster.agent.recent_log import RecentLog
from muster.text.terminal import printable

_LEVELS = {
    "trace": logging.DEBUG,
    "debug": logging.DEBUG,
    "info": logging.INFO,
    "warn": logging.WARNING,
    "error": logging.ERROR,
}


class _Output:
    """A full disk or a closed pipe costs log lines, and never the work that was being logged."""

    def msg(self, line: str) -> None:
        with suppress(OSError, ValueError):
            print(printable(line), file=sys.stderr, flush=True)

    debug = info = warning = error = critical = exception = msg


class _FromLibraries(logging.Handler):
    """Such as asyncio's word of a task that failed unseen."""

    def __init__(self, recent: RecentLog) -> None:
        super().__init__(logging.WARNING)
        self._recent = recent

    def emit(self, record: logging.LogRecord) -> None:
        self._recent.add(
            {
                "event": str(record.msg).partition("\n")[0],  # Its other lines and arguments quote values.
                "level": record.levelname.lower(),
                "timestamp": f"{datetime.fromtimestamp(record.created, UTC):%Y-%m-%dT%H:%M:%S.%fZ}",
                "exc_info": record.exc_info,
                "name": record.name,
            }
        )


def configure_logs(level: str, *, as_json: bool) -> RecentLog:
    """Memory has the lines of the level "info" even if `level` asks for fewer."""
    threshold, recent = _LEVELS.get(level, logging.CRITICAL), RecentLog()

    def remember(_logger: object, _method: str, entry: EventDict) -> EventDict:
        recent.add(entry)
        if logging.getLevelNamesMapping()[entry["level"].upper()] < threshold:
            raise structlog.DropEvent
        return entry

    printer = logging.StreamHandler()
    printer.setLevel(threshold)
    logging.basicConfig(level=logging.WARNING, handlers=[printer, _FromLibraries(recent)])
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            remember,
            structlog.processors.format_exc_info,
            structlog.processors.JSONRenderer()
            if as_json
            else structlog.dev.ConsoleRenderer(
                colors=False,
                sort_keys=False,
                pad_event_to=0,
                exception_formatter=structlog.dev.plain_traceback,
            ),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(min(threshold, logging.INFO)),
        logger_factory=lambda *_: _Output(),
    )
    return recent
