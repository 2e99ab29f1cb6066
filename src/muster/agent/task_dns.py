"""Serves DNS to tasks: on port 53 of the node's bridge and of Docker's, for as long as each exists."""

import asyncio
import socket
from contextlib import ExitStack, suppress
from typing import NamedTuple

import psutil
import structlog

from muster.api.dns.responder import Responder
from muster.api.dns.tcp import serve_tcp
from muster.api.dns.udp import serve_udp
from muster.node.network.marks import Marks
from muster.node.network.resolver import HOST_FILE, read_resolver

_PORT = 53
_DOCKER_BRIDGE = "docker0"
_ADDRESS_CHANGES = 0x10  # The netlink group for IPv4.
_RETRY_SECONDS = 10

log = structlog.get_logger()


class _Gateway(NamedTuple):
    interface: str
    number: int  # Another one means that it was made anew.
    address: str


def host_recursors() -> tuple[tuple[str, int], ...]:
    return tuple((server, _PORT) for server in read_resolver(HOST_FILE).servers or ("127.0.0.1",))


async def serve_task_dns(responder: Responder, marks: Marks) -> None:
    serving: dict[_Gateway, asyncio.Task[None]] = {}
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as changes:
        changes.bind((0, _ADDRESS_CHANGES))
        changes.setblocking(False)
        async with asyncio.TaskGroup() as tasks:
            while True:
                gateways = await asyncio.to_thread(_gateways, marks)
                for gone in serving.keys() - gateways:
                    serving.pop(gone).cancel()
                for new in gateways - serving.keys():
                    serving[new] = tasks.create_task(_serve(new, responder))
                with suppress(OSError):  # Too many changes to queue are a change too.
                    await asyncio.get_running_loop().sock_recv(changes, 1)


def _gateways(marks: Marks) -> set[_Gateway]:
    found = set()
    for name, entries in psutil.net_if_addrs().items():
        if name == _DOCKER_BRIDGE or any(each.address == marks.bridge_mac for each in entries):
            with suppress(OSError):
                index = socket.if_nametoindex(name)
                found |= {
                    _Gateway(name, index, each.address) for each in entries if each.family == socket.AF_INET
                }
    return found


async def _serve(gateway: _Gateway, responder: Responder) -> None:
    has_complained = False
    while True:
        with ExitStack() as stack:
            try:
                tcp = _bind(stack, gateway, socket.SOCK_STREAM)
                tcp.listen(socket.SOMAXCONN)
                udp = _bind(stack, gateway, socket.SOCK_DGRAM)
            except OSError as error:
                if not has_complained:
                    log.warning(
                        "Cannot serve DNS to tasks", address=f"{gateway.address}:{_PORT}", cause=str(error)
                    )
                has_complained = True
            else:
                async with asyncio.TaskGroup() as tasks:
                    tasks.create_task(serve_tcp(tcp, responder))
                    tasks.create_task(serve_udp(udp, responder))
        await asyncio.sleep(_RETRY_SECONDS)


def _bind(stack: ExitStack, gateway: _Gateway, kind: socket.SocketKind) -> socket.socket:
    bound = stack.enter_context(socket.socket(socket.AF_INET, kind))
    # Linux would also answer for this address to another machine that routes it here.
    bound.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, gateway.interface.encode())
    bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, kind == socket.SOCK_STREAM)
    bound.bind((gateway.address, _PORT))
    return bound
