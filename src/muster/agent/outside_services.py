"""Sets up the agent as the owner of its outside services."""

import asyncio
from collections.abc import Awaitable, Callable

import structlog

from muster import __version__
from muster.agent.config import AgentConfig
from muster.agent.config_settings import ConfigError
from muster.api.about import AgentInfo
from muster.control.refusal import RefusedError
from muster.host.runtime import Runtime, wait_and_clear
from muster.model.host import AgentProfile
from muster.node.probes import Prober
from muster.node.settings import NodeSettings
from muster.outside.registry import Registry, RegistrySettings
from muster.store.store import Store, StoreError
from muster.text.address import host_of

log = structlog.get_logger()


async def open_registry(
    config: AgentConfig,
    about: AgentInfo,
    node: NodeSettings | None,
    store: Store,
    prober: Prober,
    runtime: Runtime,
    tasks: asyncio.TaskGroup,
) -> Registry:
    profile = AgentProfile(
        id="",
        name=config.name,
        address=node.profile.address if node else host_of(about.rpc_address),
        is_node=node is not None,
        is_server=config.server is not None,
        version=__version__,
        datacenter=config.datacenter,
        http_address=about.http_address,
        rpc_address=about.rpc_address,
        meta=config.consul.node_meta,
    )
    settings = RegistrySettings(profile, config.consul.datacenter, config.consul.enable_script_checks)
    registry = Registry(settings, store, prober, runtime, tasks)
    await registry.load(config.consul.definitions)
    return registry


async def reload_definitions(
    registry: Registry, read_again: Callable[[], AgentConfig], runtime: Runtime
) -> None:
    """Raises RefusedError or StoreError, and then everything stays as it was."""
    try:
        definitions = (await runtime.offload(read_again)).consul.definitions
    except ConfigError as error:
        raise RefusedError(str(error)) from None
    await registry.reload(definitions)
    log.info("Reloaded the service definitions; other settings take a restart", count=len(definitions))


async def reload_on(signalled: asyncio.Event, reload: Callable[[], Awaitable[None]]) -> None:
    while True:
        await wait_and_clear(signalled)
        try:
            await reload()
        except (RefusedError, StoreError) as error:
            log.error("Nothing was reloaded", cause=str(error))
