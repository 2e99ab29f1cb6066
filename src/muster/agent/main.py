"""Starts an agent's roles and listeners, and ends them."""

import asyncio
import signal
import sys
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from functools import partial
from pathlib import Path

import structlog
import uvloop

from muster import __version__
from muster.agent.audit_file import AuditFile
from muster.agent.config.resolved import AgentConfig
from muster.agent.config.settings import ConfigError
from muster.agent.data_folder import claim_data_folder
from muster.agent.errors import StartError
from muster.agent.late_network import wait_for_network
from muster.agent.logs import configure_logs
from muster.agent.memory import return_free_pages, share_one_heap, tend_memory
from muster.agent.ports import Ports
from muster.agent.recent_log import RecentLog
from muster.agent.reloading import Reloader
from muster.agent.roles import Roles, RoleStarter
from muster.agent.self_report import SelfReport
from muster.agent.task_api import offer_task_api
from muster.api.about import AgentInfo
from muster.api.audit import Audit, NoAudit
from muster.api.call import Agent
from muster.api.dns.access import DnsAccess
from muster.api.dns.responder import Responder
from muster.api.explainer import Explainer
from muster.api.http_api import HttpApi
from muster.api.nomad.debug import answer_server
from muster.api.nomad.metrics import all_services
from muster.api.parking import Parking
from muster.control.refusal import RefusedError
from muster.drivers.driver import DriverError
from muster.host.file_limit import raise_file_limit
from muster.host.fingerprint import FingerprintError
from muster.host.runtime import SystemRuntime, timeout_without_lag
from muster.metrics.scraper import Scraper
from muster.node.node import LocalNode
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
    recent = configure_logs(config.log_level, as_json=config.log_json)
    sys.setswitchinterval(_THREAD_PATIENCE_SECONDS)
    raise_file_limit()
    share_one_heap()
    exit_code = 0
    try:
        with claim_data_folder(config.data_dir) as folder:
            uvloop.run(_Agent(config, read_again, folder, recent).run())
    except* _Shutdown:
        pass
    except* (StartError, RefusedError, StoreError, DriverError, FingerprintError) as errors:
        print(f"Error: {errors.exceptions[0]}", file=sys.stderr)
        exit_code = 1
    return exit_code


class _Agent:
    def __init__(
        self, config: AgentConfig, read_again: Callable[[], AgentConfig], folder: Path, recent: RecentLog
    ) -> None:
        self._config = config
        self._recent = recent
        self._read_again = read_again
        self._folder = folder
        self._runtime = SystemRuntime()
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
            self._tasks.create_task(tend_memory())  # First, since loading a large state is all growth.
            await self._await_network()
            node = await self._start()
            return_free_pages()
            await self._signalled.wait()
            if node and self._config.dev:
                await self._end_tasks(node)
            if node:
                await node.let_go()
            log.info("The agent has stopped")
            raise _Shutdown

    async def _await_network(self) -> None:
        if not await wait_for_network(self._config, self._folder, self._signalled):
            return
        if self._signalled.is_set():
            raise _Shutdown
        try:
            self._config = self._read_again()
        except ConfigError as error:
            raise StartError(str(error)) from None

    async def _end_tasks(self, node: LocalNode) -> None:
        log.info("Stopping all tasks, as this is a -dev agent. Interrupt again to kill them")
        self._signalled.clear()
        endings = [self._tasks.create_task(each) for each in (node.stop_all_tasks(), self._signalled.wait())]
        await asyncio.wait(endings, timeout=_DEV_STOP_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        await node.kill_all_tasks()

    async def _start(self) -> LocalNode | None:
        config, runtime, tasks = self._config, self._runtime, self._tasks
        # First, so that a bad certificate or a port in use ends the start before anything is written.
        reloader = Reloader(config, self._read_again, runtime)
        ports = Ports(config, lambda: reloader.tls, self._stack, tasks)
        about = self._about(ports)
        roles = await RoleStarter(config, self._folder, runtime, ports.dial, self._stack, tasks).start(about)
        server, node, registry = roles.server, roles.node, roles.registry
        dns_access = DnsAccess(roles.door, config.acl.dns_token)
        reloader.registry, reloader.dns_access = registry, dns_access
        tasks.create_task(reloader.reload_on(self._hung_up))
        audit = self._open_audit(roles)
        parking = Parking(config.limits.max_parked_queries, config.limits.max_parked_queries_per_client)
        explainer = Explainer()
        overview = partial(all_services, explainer, runtime)
        scraper = Scraper(
            config.telemetry, config.name, server, node, runtime, lambda: reloader.tls.expiries, overview
        )
        tasks.create_task(scraper.run())
        report = SelfReport(config, self._recent, scraper, server, node, runtime).encoded
        agent = Agent(
            about,
            server,
            node,
            runtime,
            registry,
            roles.directory,
            reloader.reload,
            roles.door,
            audit,
            parking,
            scraper,
            explainer=explainer,
            report=report,
        )
        api = HttpApi(agent)
        if node:
            node.serve_http = partial(answer_server, report)
            offer_task_api(node, api, config)
        if server:
            ports.serve_rpc(server, api)
        if server and node:
            # So that the first job finds the node, and the first answer has the node's fresh reports.
            with suppress(TimeoutError):
                async with timeout_without_lag(_OWN_NODE_WAIT):
                    await node.wait_until_welcomed()
        ports.serve_http(agent, api)
        responder = Responder(
            config.consul.dns, roles.directory, lambda: registry.reporter.datacenter, runtime, dns_access
        )
        ports.serve_dns(responder)
        ports.serve_task_dns(responder, self._folder)
        log.info(
            f"Muster {__version__} has started",
            name=config.name,
            roles="+".join(role for role, present in (("server", server), ("node", node)) if present),
            **ports.described(),
            data=about.data_dir,
        )
        return node

    def _open_audit(self, roles: Roles) -> Audit:
        if not self._config.audit.enabled:
            return NoAudit()
        audit = AuditFile(self._config.audit, self._folder, self._runtime, roles.is_secret)
        self._stack.callback(audit.close)
        return audit

    def _about(self, ports: Ports) -> AgentInfo:
        config = self._config
        return AgentInfo(
            name=config.name,
            region=config.region,
            datacenter=config.datacenter,
            data_dir=str(self._folder),
            log_level=config.log_level,
            dev=config.dev,
            has_ui=config.has_ui,
            has_https=config.tls.http,
            http_address=ports.http_address,
            rpc_address=ports.rpc_address,
            plain_consul_address=ports.plain_consul_address,
            servers=(ports.own_server or config.client.servers) if config.client else (),
        )
