"""Asks the configured recursors, in their order."""

import asyncio
import secrets
import socket
from contextlib import suppress

from muster.api.dns.failure import NoAnswerError
from muster.text.duration import SECOND
from muster.wire.dns.codes import MAX_TCP_BYTES, NO_REACHABLE_AUTHORITY, NOERROR, NXDOMAIN, STATUS, TRUNCATED
from muster.wire.dns.forwarded import encode_query, flags_of, is_reply_to
from muster.wire.dns.query import Query
from muster.wire.dns.settings import DnsSettings

# Each holds a socket. This also ends the loop in which a recursor forwards back to this agent.
MAX_IN_FLIGHT = 128


class Recursors:
    def __init__(self, settings: DnsSettings) -> None:
        self._addresses, self._timeout = settings.recursors, settings.recursor_timeout / SECOND
        self._in_flight = 0

    async def ask(self, query: Query, *, is_stream: bool) -> bytes:
        """Raises NoAnswerError."""
        if self._in_flight >= MAX_IN_FLIGHT:
            raise NoAnswerError("too many queries wait for a recursor")
        self._in_flight += 1
        try:
            for address in self._addresses:
                with suppress(OSError, EOFError):  # TimeoutError is an OSError.
                    async with asyncio.timeout(self._timeout):
                        exchange = _over_tcp if is_stream else _over_udp
                        reply = await exchange(address, query, secrets.randbits(16))
                    flags = flags_of(reply)
                    if flags & STATUS in (NOERROR, NXDOMAIN) or flags & TRUNCATED:
                        return reply
        finally:
            self._in_flight -= 1
        raise NoAnswerError("no recursor has an answer", NO_REACHABLE_AUTHORITY)


async def _over_udp(address: tuple[str, int], query: Query, query_id: int) -> bytes:
    """A new port and id for each query make a reply hard to forge."""
    with socket.socket(socket.AF_INET6 if ":" in address[0] else socket.AF_INET, socket.SOCK_DGRAM) as link:
        link.setblocking(False)
        link.connect(address)
        link.send(encode_query(query, query_id))
        while True:
            reply = await asyncio.get_running_loop().sock_recv(link, MAX_TCP_BYTES)
            if is_reply_to(query, query_id, reply):
                return reply
            await asyncio.sleep(0)  # A stream of wrong replies must not keep the timeout from firing.


async def _over_tcp(address: tuple[str, int], query: Query, query_id: int) -> bytes:
    reader, writer = await asyncio.open_connection(*address)
    try:
        message = encode_query(query, query_id)
        writer.write(len(message).to_bytes(2) + message)
        reply = await reader.readexactly(int.from_bytes(await reader.readexactly(2)))
    finally:
        writer.transport.abort()
    if not is_reply_to(query, query_id, reply):
        raise ConnectionError("the reply is to another query")
    return reply
