"""An agent's four ports, and what is served on each."""

import asyncio
import socket
from collections.abc import Callable
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path

from muster.agent.config.resolved import AgentConfig
from muster.agent.listeners import advertised_address, bind, bind_dns, bind_if_free, local_address
from muster.agent.task_dns import host_recursors, serve_task_dns
from muster.agent.tls import PortsTls
from muster.api.call import Agent
from muster.api.dns.responder import Responder
from muster.api.dns.tcp import serve_tcp
from muster.api.dns.udp import serve_udp
from muster.api.http_api import HttpApi
from muster.api.large_bodies import may_send_large
from muster.api.listener import serve_http
from muster.api.ui.files import read_build
from muster.api.ui.serving import page_or_api
from muster.node.network.marks import Marks
from muster.rpc import dialling, listening
from muster.rpc.transport import Connection
from muster.server.server import Server


class Ports:
    def __init__(
        self,
        config: AgentConfig,
        tls: Callable[[], PortsTls],
        stack: AsyncExitStack,
        tasks: asyncio.TaskGroup,
    ) -> None:
        """Binds them all. Raises StartError."""
        self._config, self._tls, self._tasks = config, tls, tasks
        self._http = http = stack.enter_context(bind("http", config.http)) if config.http else None
        self._rpc = rpc = (
            stack.enter_context(bind("rpc", config.rpc)) if config.rpc and config.server else None
        )
        self._consul = bind_if_free("consul", config.consul_http, bind)
        if self._consul:
            stack.enter_context(self._consul)
        self._dns = bind_if_free("dns", config.dns, bind_dns)
        for each in self._dns or ():
            stack.enter_context(each)
        self.http_address = advertised_address(config.http, http) if config.http and http else ""
        self.rpc_address = advertised_address(config.rpc, rpc) if config.rpc and rpc else ""
        self.plain_consul_address = (
            local_address(self._consul) if self._consul and not config.tls.consul else ""
        )
        self.own_server = (local_address(rpc),) if rpc else ()

    async def dial(self, address: str) -> Connection:
        return await dialling.dial(address, self._tls().rpc)

    def serve_rpc(self, server: Server, api: HttpApi) -> None:
        assert self._rpc, "a server has the port"
        self._tasks.create_task(
            listening.serve(
                self._rpc,
                partial(server.serve_connection, handler=api.answer_forwarded),
                max_connections_per_host=self._config.limits.rpc_max_conns_per_client,
                greeting_timeout_ns=self._config.limits.rpc_handshake_timeout,
                tls=lambda: self._tls().rpc,
            )
        )

    def serve_http(self, agent: Agent, api: HttpApi) -> None:
        config = self._config
        # Read now: an upgrade may replace the files while this agent runs.
        with_page = partial(page_or_api, read_build() if config.has_ui else None, api.answer)
        for listener, answer, limit, tls in (
            (self._consul, api.consul.answer, config.consul.max_conns_per_client, lambda: self._tls().consul),
            (self._http, with_page, config.limits.http_max_conns_per_client, lambda: self._tls().http),
        ):
            if listener:
                self._tasks.create_task(
                    serve_http(
                        listener,
                        answer,
                        max_connections_per_host=limit,
                        version=agent.server.version if agent.server else None,
                        tls=tls,
                        may_send_large=partial(may_send_large, agent) if listener is self._http else None,
                    )
                )

    def serve_dns(self, responder: Responder) -> None:
        if self._dns:
            self._tasks.create_task(serve_udp(self._dns.udp, responder))
            self._tasks.create_task(serve_tcp(self._dns.tcp, responder))

    def serve_task_dns(self, responder: Responder, data_folder: Path) -> None:
        if self._config.client and self._config.client.network.serves_dns:
            forwarding = responder.with_recursors(self._config.consul.dns.recursors or host_recursors())
            self._tasks.create_task(serve_task_dns(forwarding, Marks(data_folder)))

    def described(self) -> dict[str, str]:
        return {
            "http": _url(self._http, has_tls=self._config.tls.http),
            "rpc": self.rpc_address or "off",
            "consul": _url(self._consul, has_tls=self._config.tls.consul),
            "dns": local_address(self._dns.tcp) if self._dns else "off",
        }


def _url(bound: socket.socket | None, *, has_tls: bool) -> str:
    return f"{'https' if has_tls else 'http'}://{local_address(bound)}" if bound else "off"
