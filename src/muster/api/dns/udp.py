"""Serves DNS over UDP."""

import asyncio
import ipaddress
import socket
import sys
from typing import Any

from muster.api.dns.responder import Responder
from muster.wire.dns.codes import OTHER_ERROR, SERVFAIL
from muster.wire.dns.query import MAX_QUERY_BYTES, Query
from muster.wire.dns.reply import extended_error

MAX_WAITING = 1024
_DATAGRAMS_PER_TURN = 64  # Then the rest of the agent has its turn.
_READ_BYTES = MAX_QUERY_BYTES + 1  # So that a longer one shows as too long.
_IP_PKTINFO = 8  # Linux's. Python names it from 3.12 on.
_CONTROL_BYTES = 64
_BUSY = extended_error(OTHER_ERROR, "too many queries wait for an answer")

_Control = list[tuple[int, int, bytes]]


async def serve_udp(bound: socket.socket, responder: Responder) -> None:
    """Reads the socket itself: a transport queues replies without limit, and cannot choose their source."""
    loop = asyncio.get_running_loop()
    async with asyncio.TaskGroup() as tasks:
        loop.add_reader(bound.fileno(), _Port(bound, responder, tasks).read)
        try:
            await loop.create_future()
        finally:
            loop.remove_reader(bound.fileno())


class _Port:
    def __init__(self, bound: socket.socket, responder: Responder, tasks: asyncio.TaskGroup) -> None:
        self._socket, self._responder, self._tasks = bound, responder, tasks
        self._waiting = 0
        bound.setblocking(False)
        # A client drops a reply that comes from another of this machine's addresses than the one it asked.
        is_wildcard = ipaddress.ip_address(bound.getsockname()[0]).is_unspecified
        self._chooses_source = is_wildcard and sys.platform == "linux"
        if self._chooses_source and bound.family == socket.AF_INET6:
            bound.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_RECVPKTINFO, 1)
        elif self._chooses_source:
            bound.setsockopt(socket.IPPROTO_IP, _IP_PKTINFO, 1)

    def read(self) -> None:
        control: _Control = []
        for _ in range(_DATAGRAMS_PER_TURN):
            try:
                if self._chooses_source:
                    message, control, _, client = self._socket.recvmsg(_READ_BYTES, _CONTROL_BYTES)
                else:
                    message, client = self._socket.recvfrom(_READ_BYTES)
            except OSError:
                return
            outcome = self._responder.answer_at_once(message, False)
            if isinstance(outcome, bytes):
                if outcome:
                    self._send(outcome, client, control)
            elif self._waiting < MAX_WAITING:
                self._waiting += 1
                self._tasks.create_task(self._answer_later(outcome, client, control))
            else:
                self._send(self._responder.failure(outcome, SERVFAIL, _BUSY), client, control)

    async def _answer_later(self, query: Query, client: Any, control: _Control) -> None:
        try:
            self._send(await self._responder.answer(query, False), client, control)
        finally:
            self._waiting -= 1

    def _send(self, reply: bytes, client: Any, control: _Control) -> None:
        try:
            if control:
                self._socket.sendmsg([reply], [_on_any_interface(*control[0])], 0, client)
            else:
                self._socket.sendto(reply, client)
        except OSError:
            return  # As if it were lost on the way: the client asks again.


def _on_any_interface(level: int, kind: int, arrival: bytes) -> tuple[int, int, bytes]:
    """Keeps the address at which a query arrived, and leaves the way back to the routing table."""
    return level, kind, bytes(4) + arrival[4:] if level == socket.IPPROTO_IP else arrival[:16] + bytes(4)
