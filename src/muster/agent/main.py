"""Starts an agent's roles and listeners, and ends them."""

import asyncio
import resource
import signal
import sys
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from functools import partial
from pathlib import Path

import structlog
import uvloop
from msgspec.structs import replace

from muster import __version__
from muster.agent.audit_file import open_audit
from muster.agent.config import AgentConfig, ClientConfig, ServerConfig
from muster.agent.data_folder import claim_data_folder
from muster.agent.errors import StartError
from muster.agent.listeners import advertised_address, bind, bind_dns, bind_if_free, local_address
from muster.agent.logs import configure_logs
from muster.agent.machine import open_machine
from muster.agent.memory import tend_memory
from muster.agent.node_settings import node_settings
from muster.agent.outside_services import open_registry, reload_definitions, reload_on
from muster.agent.root_key import load_root_key
from muster.agent.task_api import offer_task_api
from muster.api.about import AgentInfo
from muster.api.call import Agent
from muster.api.directory import Directory, NodeDirectory, ServerDirectory
from muster.api.dns.access import DnsAccess
from muster.api.dns.responder import Responder
from muster.api.dns.tcp import serve_tcp
from muster.api.dns.udp import serve_udp
from muster.api.door import Door, NodeDoor, ServerDoor
from muster.api.http_api import HttpApi
from muster.api.listener import serve_http
from muster.api.parking import Parking
from muster.control.refusal import RefusedError
from muster.drivers.driver import DriverError
from muster.host.fingerprint import FingerprintError
from muster.host.runtime import SystemRuntime, timeout_without_lag
from muster.model.peer import Peer
from muster.model.token import digest_of
from muster.node import journal
from muster.node.node import LocalNode, start_node
from muster.node.probes import NetworkProber
from muster.node.settings import NodeSettings
from muster.outside import shelf
from muster.outside.registry import Surroundings
from muster.rpc import tcp
from muster.rpc.passenger import Passenger
from muster.server import reach_store, records
from muster.server.lookout import Senses
from muster.server.server import Server
from muster.server.settings import ServerSettings
from muster.store.council import Council
from muster.store.etcd.council import EtcdCouncil
from muster.store.etcd.opening import open_etcd
from muster.store.sole import SoleCouncil
from muster.store.sqlite import SqliteStore
from muster.store.store import StoreError
from muster.text.duration import SECOND

_OWN_NODE_WAIT = 2 * SECOND
_DEV_STOP_SECONDS = 60
# A write to the store needs the interpreter several times. A busy loop would keep it for 5 ms each time.
_THREAD_PATIENCE_SECONDS = 0.0005

log = structlog.get_logger()


class _Shutdown(Exception):  # noqa: N818
    """Raised inside the task group, to end all of its loops."""


def run_agent(config: AgentConfig, read_again: Callable[[], AgentConfig]) -> int:
    """Runs until SIGINT or SIGTERM, and returns the exit code."""
    configure_logs(config.log_level, as_json=config.log_json)
    sys.setswitchinterval(_THREAD_PATIENCE_SECONDS)
    exit_code = 0
    try:
        with claim_data_folder(config.data_dir) as folder:
            uvloop.run(_Agent(config, read_again, folder).run())
    except* _Shutdown:
        pass
    except* (StartError, RefusedError, StoreError, DriverError, FingerprintError) as errors:
        print(f"Error: {errors.exceptions[0]}", file=sys.stderr)
        exit_code = 1
    return exit_code


class _Agent:
    def __init__(self, config: AgentConfig, read_again: Callable[[], AgentConfig], folder: Path) -> None:
        self._config = config
        self._read_again = read_again
        self._folder = folder
        self._runtime = SystemRuntime()
        self._own_secret = self._runtime.unguessable(32).hex()
        self._stack = AsyncExitStack()
        self._tasks = asyncio.TaskGroup()
        self._signalled = asyncio.Event()
        self._hung_up = asyncio.Event()

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(number, self._signalled.set)
        # Nomad's unit files reload with SIGHUP. In -dev it means that the terminal has gone.
        loop.add_signal_handler(signal.SIGHUP, (self._signalled if self._config.dev else self._hung_up).set)
        async with self._stack, self._tasks:
            node = await self._start()
            self._tasks.create_task(tend_memory())
            await self._signalled.wait()
            if node and self._config.dev:
                await self._end_tasks(node)
            if node:
                await node.let_go()
            log.info("The agent has stopped")
            raise _Shutdown

    async def _end_tasks(self, node: LocalNode) -> None:
        log.info("Stopping all tasks, as this is a -dev agent. Interrupt again to kill them")
        self._signalled.clear()
        endings = [self._tasks.create_task(each) for each in (node.stop_all_tasks(), self._signalled.wait())]
        await asyncio.wait(endings, timeout=_DEV_STOP_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        await node.kill_all_tasks()

    async def _start(self) -> LocalNode | None:
        config, limits = self._config, self._config.limits
        # All are bound first, so that a port in use ends the start before anything is written.
        http = self._stack.enter_context(bind("http", config.http)) if config.http else None
        rpc = self._stack.enter_context(bind("rpc", config.rpc)) if config.rpc and config.server else None
        if consul := bind_if_free("consul", config.consul_http, bind):
            self._stack.enter_context(consul)
        if dns := bind_if_free("dns", config.dns, bind_dns):
            self._stack.enter_context(dns.tcp)
            self._stack.enter_context(dns.udp)
        own_server = (local_address(rpc),) if rpc else ()
        about = AgentInfo(
            name=config.name,
            region=config.region,
            datacenter=config.datacenter,
            data_dir=str(self._folder),
            log_level=config.log_level,
            dev=config.dev,
            http_address=advertised_address(config.http, http) if config.http and http else "",
            rpc_address=advertised_address(config.rpc, rpc) if config.rpc and rpc else "",
            servers=(own_server or config.client.servers) if config.client else (),
        )
        settings = self._node_settings(config.client, about) if config.client else None
        prober = NetworkProber()
        self._stack.push_async_callback(prober.close)
        server = await self._start_server(config.server, about, prober) if config.server else None
        store = self._open_store("services", shelf.FORMAT_VERSION)
        registry = await open_registry(config, about, settings, store, prober, self._runtime, self._tasks)
        node = await self._start_node(settings, prober, registry.reporter) if settings else None
        directory: Directory
        door: Door
        if server:
            directory, door = ServerDirectory(server), ServerDoor(server)
        else:
            assert node, "an agent has a role"
            directory, door = NodeDirectory(node, self._runtime), NodeDoor(node, has_acls=config.acl.enabled)
        registry.start(Surroundings(directory.host, node.has_allocation if node else lambda _: False))
        if server:
            await server.liaise(None if node else registry.reporter, self._tasks)
            if not node:
                await registry.reporter.shown()
        reload = partial(reload_definitions, registry, self._read_again, self._runtime)
        self._tasks.create_task(reload_on(self._hung_up, reload))
        _allow_many_connections()
        audit = open_audit(config, self._folder, self._runtime, self._stack)
        parking = Parking(limits.max_parked_queries, limits.max_parked_queries_per_client)
        api = HttpApi(
            Agent(about, server, node, self._runtime, registry, directory, reload, door, audit, parking)
        )
        if node:
            offer_task_api(node, api)
        if server and rpc:
            self._tasks.create_task(
                tcp.serve(
                    rpc,
                    partial(server.serve_connection, handler=api.answer_forwarded),
                    max_connections_per_host=limits.rpc_max_conns_per_client,
                    greeting_timeout_ns=limits.rpc_handshake_timeout,
                )
            )
        if server and node:
            # So that the first job finds the node, and the first answer has the node's fresh reports.
            with suppress(TimeoutError):
                async with timeout_without_lag(_OWN_NODE_WAIT):
                    await node.wait_until_welcomed()
        for listener, answer, limit in (
            (consul, api.consul.answer, config.consul.max_conns_per_client),
            (http, api.answer, limits.http_max_conns_per_client),
        ):
            if listener:
                self._tasks.create_task(
                    serve_http(
                        listener,
                        answer,
                        max_connections_per_host=limit,
                        version=server.version if server else None,
                    )
                )
        if dns:
            responder = Responder(
                config.consul.dns,
                directory,
                lambda: registry.reporter.datacenter,
                self._runtime,
                DnsAccess(door, config.acl.dns_token),
            )
            self._tasks.create_task(serve_udp(dns.udp, responder))
            self._tasks.create_task(serve_tcp(dns.tcp, responder))
        log.info(
            f"Muster {__version__} has started",
            name=config.name,
            roles="+".join(role for role, present in (("server", server), ("node", node)) if present),
            http=f"http://{local_address(http)}" if http else "off",
            rpc=about.rpc_address or "off",
            consul=f"http://{local_address(consul)}" if consul else "off",
            dns=local_address(dns.tcp) if dns else "off",
            data=about.data_dir,
        )
        return node

    async def _start_server(self, config: ServerConfig, about: AgentInfo, prober: NetworkProber) -> Server:
        acl = self._config.acl
        settings = ServerSettings(
            region=self._config.region,
            consul_datacenter=self._config.consul.datacenter,
            min_heartbeat_ttl=config.min_heartbeat_ttl,
            heartbeat_grace=config.heartbeat_grace,
            handshake_timeout=self._config.limits.rpc_handshake_timeout,
            retention=config.retention,
            has_acls=acl.enabled,
            token_lifetimes=(acl.token_min_expiration_ttl, acl.token_max_expiration_ttl),
            root_key=load_root_key(config, self._folder),
            own_secret=self._own_secret,
        )
        senses = Senses(prober, self._open_store("reach", reach_store.FORMAT_VERSION))
        server = Server(settings, self._open_council(config, about), self._runtime, senses, tcp.dial)
        await server.start(self._tasks)
        return server

    def _open_council(self, config: ServerConfig, about: AgentInfo) -> Council:
        own = Peer(
            name=about.name,
            datacenter=about.datacenter,
            version=__version__,
            rpc_address=about.rpc_address,
            http_address=about.http_address,
            region=about.region,
            secret_digest=digest_of(self._own_secret),
            consul_datacenter=self._config.consul.datacenter,
        )
        if (shared := config.etcd) is None:
            return SoleCouncil(self._open_store("server", records.FORMAT_VERSION), own)
        if (unused := self._folder / "server" / "muster.db").exists():
            log.warning(
                'This server\'s own state is not used with etcd; "muster operator snapshot" moves it there',
                file=str(unused),
            )
        etcd = open_etcd(shared, self._runtime.steady)
        self._stack.push_async_callback(etcd.close)
        council = EtcdCouncil(etcd, shared.prefix, own, self._runtime, compacts=shared.compact)
        self._stack.push_async_callback(council.close)
        return council

    def _node_settings(self, config: ClientConfig, about: AgentInfo) -> NodeSettings:
        if not about.servers:
            raise StartError(
                "this node has no server to connect to: set client.servers, or turn the rpc port on"
            )
        settings = node_settings(self._config, config, self._folder, about.http_address, about.servers)
        join_secret = self._own_secret if self._config.server else self._config.acl.join_token
        return replace(settings, join_secret=join_secret)

    async def _start_node(
        self, settings: NodeSettings, prober: NetworkProber, passenger: Passenger
    ) -> LocalNode:
        machine = open_machine(self._folder, self._runtime, prober, self._stack)
        return await start_node(
            settings,
            self._open_store("node", journal.FORMAT_VERSION),
            machine,
            tcp.dial,
            passenger,
            self._tasks,
        )

    def _open_store(self, role: str, format_version: int) -> SqliteStore:
        store = SqliteStore(self._folder / role / "muster.db", format_version)
        self._stack.push_async_callback(store.close)
        return store


def _allow_many_connections() -> None:
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
