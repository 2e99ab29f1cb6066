"""Holds a start back while the machine lacks the default route that it has had before.

An agent chooses its address once. Without the route that would be loopback, and its services be listed there.
"""

import asyncio
from contextlib import suppress
from pathlib import Path

import structlog

from muster.agent.config import AgentConfig
from muster.agent.config_addresses import is_wildcard
from muster.host.interfaces import default_route_interface
from muster.host.runtime import sleep
from muster.text.duration import MILLISECOND

_MARK = "had-default-route"
_POLL = 100 * MILLISECOND
_POLLS_PER_WARNING = 300

log = structlog.get_logger()


async def wait_for_network(config: AgentConfig, folder: Path, interrupted: asyncio.Event) -> bool:
    """False if it was interrupted."""
    if not _goes_by_default_route(config):
        return True
    mark, polls = folder / _MARK, 0
    while not default_route_interface():
        if not mark.exists():
            return True
        if polls % _POLLS_PER_WARNING == 0:
            log.warning(f"Waiting for a default route. To start on loopback instead, delete {mark}")
        polls += 1
        await sleep(_POLL)
        if interrupted.is_set():
            return False
    with suppress(OSError):
        mark.touch()
    return True


def _goes_by_default_route(config: AgentConfig) -> bool:
    if config.client and not config.client.network_interface:
        return True
    rpc = config.rpc if config.server else None
    return rpc is not None and is_wildcard(rpc.host) and not rpc.advertise
