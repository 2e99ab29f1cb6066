"""Measures the machine and each driver's tasks side by side, so that a scrape lacks only what fails."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

import structlog

from muster.drivers.driver import Driver, DriverError
from muster.host.runtime import timeout_without_lag
from muster.model.usage import HostUsage, TaskUsage
from muster.node.meter import Meter
from muster.rpc.calls import CallError
from muster.text.duration import SECOND

PATIENCE = 4 * SECOND  # Prometheus gives up after ten.

Usage = TypeVar("Usage")

log = structlog.get_logger()


async def measure_usage(
    meter: Meter, processes: dict[Driver, list[str]], *, with_host: bool
) -> tuple[HostUsage | None, dict[str, TaskUsage]]:
    """The tasks go by process id."""
    of_drivers = asyncio.gather(
        *(_or_none("some tasks", meter.tasks_since_last_time(*each)) for each in processes.items())
    )
    host = await _or_none("the machine", meter.host_since_last_time()) if with_host else None
    return host, {key: usage for each in await of_drivers if each for key, usage in each.items()}


async def _or_none(subject: str, measuring: Awaitable[Usage]) -> Usage | None:
    try:
        async with timeout_without_lag(PATIENCE):
            return await measuring
    except (CallError, DriverError, TimeoutError) as error:
        log.warning(f"A scrape lacks the usage of {subject}", cause=str(error) or "measuring took too long")
        return None
