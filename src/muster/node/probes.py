"""HTTP, TCP and gRPC checks, and the server's attempts to connect to a node's instances."""

import asyncio
import errno
import os
import socket
import ssl
from contextlib import suppress
from functools import cache
from typing import Protocol

import aiohttp
from yarl import URL

from muster import __version__
from muster.client.sessions import plain_session
from muster.host.runtime import timeout_without_lag
from muster.lifecycle.checks import MAX_OUTPUT_CHARACTERS
from muster.lifecycle.observations import Probed
from muster.model.service import Check
from muster.model.silence import Outcome
from muster.text.address import host_of, join_address, port_of
from muster.text.duration import format_duration

_MAX_REDIRECTS = 10
_NO_PATH = (errno.EHOSTUNREACH, errno.EHOSTDOWN, errno.ENETUNREACH, errno.ENETDOWN, errno.EPERM)


class Prober(Protocol):
    async def probe(self, check_id: str, check: Check, host: str, port: int) -> Probed:
        """Trouble of any kind is a result. The check's fields are already interpolated."""


class NetworkProber:
    def __init__(self) -> None:
        # A new connection for each probe, since one that is kept open says nothing of the listener.
        self._session = plain_session(
            connector=aiohttp.TCPConnector(limit=0, force_close=True, use_dns_cache=False),
            headers={"User-Agent": f"Muster/{__version__} Health Check"},
        )

    async def close(self) -> None:
        await self._session.close()

    async def probe(self, check_id: str, check: Check, host: str, port: int) -> Probed:
        target = f"{check.type} {join_address(host, port)}"
        try:
            async with timeout_without_lag(check.timeout):
                if check.type == "http":
                    return await self._request(check_id, check, host, port)
                if check.type == "grpc":
                    from muster.node.grpc_health import SERVING, serving_status  # Few checks need HTTP/2.

                    if (status := await serving_status(check, host, port)) == SERVING:
                        return Probed(check_id, "passing", "nomad: grpc ok")
                    return Probed(check_id, "critical", f"{target}: {status}")
                with suppress(ConnectionResetError):  # It was accepted first, so this is only a race.
                    loop = asyncio.get_running_loop()
                    transport, _ = await loop.create_connection(asyncio.Protocol, host, port)
                    transport.close()
                return Probed(check_id, "passing", "nomad: tcp ok")
        except TimeoutError:
            cause = f"no answer within {format_duration(check.timeout)}"
        except (aiohttp.ClientError, OSError, ValueError, OverflowError) as error:
            is_plain = isinstance(error, OSError) and not isinstance(
                error, aiohttp.ClientSSLError | ssl.SSLError
            )
            number = getattr(error, "errno", None) or 0
            cause = os.strerror(number).lower() if is_plain and number > 0 else str(error) or repr(error)
        except Exception as error:  # A check is a user's, and whatever it trips must not end the agent.
            cause = f"{type(error).__name__}: {error}"
        return Probed(check_id, "critical", f"{target}: {cause}")

    async def knock(self, endpoint: str, timeout_ns: int) -> Outcome:
        host, port = host_of(endpoint), port_of(endpoint)
        if not port:
            return "unknown"  # uvloop would wrap one that is too high, and connect to another.
        loop = asyncio.get_running_loop()
        try:
            async with timeout_without_lag(timeout_ns):
                try:
                    transport, _ = await loop.create_connection(
                        asyncio.Protocol, host, port, flags=socket.AI_NUMERICHOST
                    )
                except OSError as error:
                    if error.errno in _NO_PATH:
                        await loop.create_future()  # Until the time is up, as for a packet that is lost.
                    raise
        except TimeoutError:
            return "timed out"
        except ConnectionRefusedError:
            return "refused"
        except ConnectionResetError:
            return "answered"
        except (OSError, ValueError):
            return "unknown"
        transport.close()
        return "answered"

    async def _request(self, check_id: str, check: Check, host: str, port: int) -> Probed:
        url = URL(f"{check.protocol or 'http'}://{join_address(host, port)}/{check.path.removeprefix('/')}")
        for _ in range(_MAX_REDIRECTS + 1):
            verifies = url.scheme == "https" and not check.tls_skip_verify
            async with self._session.request(
                check.method or "GET",
                url,
                headers=[(name, value) for name, values in check.header.items() for value in values],
                data=check.body.encode() or None,
                ssl=await asyncio.to_thread(_system_trust) if verifies else False,
                server_hostname=(check.tls_server_name or None) if url.scheme == "https" else None,
                allow_redirects=False,
            ) as response:
                status, location = response.status, response.headers.get("Location")
                if status >= 400:
                    output = await _start_of(response)
                    return Probed(check_id, "warning" if status == 429 else "critical", output, status)
            # Only to the same host: the check named that one, and no other.
            following = url.join(URL(location)) if location and status >= 300 else None
            if following is None or not following.absolute or following.host != url.host:
                return Probed(check_id, "passing", "nomad: http ok", status)
            url = following
        return Probed(check_id, "critical", f"more than {_MAX_REDIRECTS} redirects", status)


@cache
def _system_trust() -> ssl.SSLContext:
    """Blocks. In an agent, aiohttp's own has no authorities."""
    context = ssl.create_default_context()
    context.set_alpn_protocols(["http/1.1"])
    return context


async def _start_of(response: aiohttp.ClientResponse) -> str:
    body = b""
    while chunk := await response.content.read(MAX_OUTPUT_CHARACTERS - len(body)):
        body += chunk
    return body.decode(errors="replace")
