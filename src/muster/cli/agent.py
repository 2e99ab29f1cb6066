"""Run an agent: a server, a node or both."""

import os
import sys
from typing import Any

from muster.cli.command import COUNT, key_values, local_command, option, switch
from muster.cli.errors import CommandError
from muster.cli.importing import quick_imports
from muster.cli.output import warn


@local_command("muster agent -dev\nmuster agent -config /etc/muster.d")
@switch("-dev", "Be server and node on loopback, with raw_exec on and nothing kept.")
@option(
    "-config", "PATH", "A config file or a folder of them. May be repeated.", "paths", multiple=True, type=str
)
@option("-bind", "ADDRESS", "The address to listen on.", "bind_addr")
@option("-data-dir", "PATH", "Where to keep state.", type=str, completes="FOLDER")
@option("-node", "NAME", "The agent's name.", "name")
@option("-dc", "NAME", "The datacenter.", "datacenter")
@option("-region", "NAME", "The region.")
@option(
    "-log-level",
    "LEVEL",
    "trace, debug, info, warn, error or off.",
    completes="trace|debug|info|warn|error|off",
)
@switch("-log-json", "Log in JSON.", default=None)
@switch("-server", "Be a server.", default=None)
@option("-bootstrap-expect", "N", "How many servers there are.", type=COUNT)
@switch("-client", "Be a node.", default=None)
@option("-servers", "HOST:PORT,...", "The servers that the node connects to.")
@option("-join", "HOST:PORT", "A server to join. May be repeated.", multiple=True)
@option("-retry-join", "HOST:PORT", "The same as -join: both keep trying.", multiple=True)
@option("-meta", "KEY=VALUE", "The node's metadata. May be repeated.", multiple=True)
@option("-node-class", "NAME", "The node's class, for constraints.")
@option("-node-pool", "NAME", "The node pool that the node joins.")
@option("-network-interface", "NAME", "The interface whose address tasks get.")
@switch("-acl-enabled", "Require tokens.", default=None)
@option(
    "-client-intro-token",
    "SECRET",
    "The token with which a new node joins. NOMAD_CLIENT_INTRO_TOKEN wins, and no process list shows it.",
)
def command(
    dev: bool, paths: tuple[str, ...], join: tuple[str, ...], retry_join: tuple[str, ...], **flags: Any
) -> int:
    """Later config files win over earlier ones, and flags win over both."""
    with quick_imports():
        from muster.agent.config.loader import load_config
        from muster.agent.config.settings import ConfigError
        from muster.host.own_code import OwnCodeError, keep_own_code

    joining = _given(server_join=_given(retry_join=[*join, *retry_join]))
    overrides = _overrides(**flags)
    try:
        # A server that is told to join others means something else by it, and a file may set the role.
        overrides["client"] |= joining
        config, warnings = load_config(paths, dev=dev, overrides=overrides)
        if joining and config.server:
            overrides["server"] |= joining
            config, warnings = load_config(paths, dev=dev, overrides=overrides)
    except ConfigError as error:
        raise CommandError(str(error)) from None
    for warning in warnings:
        warn(warning)
    # structlog loads these where they are installed, though the agent uses neither colours nor greenlets.
    for name in ("rich", "greenlet"):
        sys.modules.setdefault(name, None)  # type: ignore[arg-type]
    with quick_imports():
        try:
            # Before the rest is imported, which is quicker from memory.
            keep_own_code(with_helpers=config.client is not None)
        except OwnCodeError as error:
            raise CommandError(str(error)) from None
        from muster.agent.light_import import import_aiohttp_without_authorities

        import_aiohttp_without_authorities()
        from muster.agent.main import run_agent

    return run_agent(config, lambda: load_config(paths, dev=dev, overrides=overrides)[0])


def _overrides(
    *,
    server: bool | None,
    bootstrap_expect: int | None,
    client: bool | None,
    servers: str | None,
    meta: tuple[str, ...],
    node_class: str | None,
    node_pool: str | None,
    network_interface: str | None,
    acl_enabled: bool | None,
    client_intro_token: str | None,
    **top_level: Any,
) -> dict[str, Any]:
    """The flags that were given, under the config file's names."""
    # Taken out of the environment, which tasks and script checks would inherit.
    join_token = os.environ.pop("NOMAD_CLIENT_INTRO_TOKEN", "").strip() or client_intro_token
    return {
        **_given(**top_level),
        **_given(acl=_given(enabled=acl_enabled, tokens=_given(join=join_token))),
        "server": _given(enabled=server, bootstrap_expect=bootstrap_expect),
        "client": _given(
            enabled=client,
            servers=[address.strip() for address in (servers or "").split(",") if address.strip()],
            meta=key_values("-meta", meta),
            node_class=node_class,
            node_pool=node_pool,
            network_interface=network_interface,
        ),
    }


def _given(**settings: Any) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value not in (None, [], {})}
