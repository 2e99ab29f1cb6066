"""The agent's own log, on standard error."""

import logging
import sys
from contextlib import suppress

import structlog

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


def configure_logs(level: str, *, as_json: bool) -> None:
    threshold = _LEVELS.get(level, logging.CRITICAL)
    logging.basicConfig(level=max(threshold, logging.WARNING))
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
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
        wrapper_class=structlog.make_filtering_bound_logger(threshold),
        logger_factory=lambda *_: _Output(),
    )
