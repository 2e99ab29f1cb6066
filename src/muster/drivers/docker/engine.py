"""Requests to the Docker Engine's API."""

import asyncio
import json
import os
import struct
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

import aiohttp
from aiohttp.http_exceptions import LineTooLong

from muster.drivers.docker.endpoint import Endpoint, locate, read_endpoint
from muster.drivers.docker.settings import DockerSettings
from muster.drivers.driver import DriverError
from muster.host.runtime import timeout_without_lag
from muster.text.address import join_address
from muster.text.duration import MINUTE, format_duration

FRAME_HEAD = struct.Struct(">B3xI")  # The stream (1 is stdout, 2 stderr) and the size.

_OLDEST_API = (1, 41)  # Docker 20.10
_PREFERRED_API = (1, 44)  # The oldest that Docker 29 speaks. Nothing newer is needed.
_MAX_MESSAGE_CHARACTERS = 1000


class EngineAwayError(DriverError):
    """The request may or may not have had its effect."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause, is_recoverable=True)


class RefusalError(DriverError):
    def __init__(self, status: int, body: bytes) -> None:
        message = body.decode(errors="replace")
        with suppress(ValueError, KeyError, TypeError):
            message = str(json.loads(message)["message"])
        super().__init__(message.strip()[:_MAX_MESSAGE_CHARACTERS], is_recoverable=status != 400)
        self.status = status


class Engine:
    def __init__(self, settings: DockerSettings, on_failure: Callable[[], None]) -> None:
        self.address, self._tls_files = locate(settings, os.environ)
        self._on_failure = on_failure
        self._endpoint = Endpoint()
        self._session: aiohttp.ClientSession | None = None
        self._prefix = ""

    async def negotiate(self, timeout_ns: int) -> None:
        """Comes before any other request, and again after an outage: the engine may be a newer one."""
        if self._session is None:
            self._connect()
        async with self._answering(timeout_ns), self._request("GET", "/version") as response:
            about = await response.read()
        try:
            newest, oldest = (
                tuple(map(int, json.loads(about).get(key, "1.0").split(".")))
                for key in ("ApiVersion", "MinAPIVersion")
            )
        except (ValueError, AttributeError):
            raise DriverError(f"what answers at {self.address} is not a Docker engine") from None
        if newest < _OLDEST_API:
            raise DriverError(f"the Docker engine at {self.address} is older than 20.10")
        self._prefix = "/v" + ".".join(map(str, max(oldest, min(newest, _PREFERRED_API))))

    async def call(
        self, method: str, path: str, body: Any = None, *, timeout_ns: int | None = 5 * MINUTE, **query: str
    ) -> Any:
        async with (
            self._answering(timeout_ns),
            self.stream(method, path, params=query, json=body) as response,
        ):
            content = await response.read()
        return json.loads(content) if content and response.content_type == "application/json" else None

    async def find(self, method: str, path: str, **options: Any) -> Any:
        """Like `call`, with None for what does not exist."""
        try:
            return await self.call(method, path, **options)
        except RefusalError as error:
            if error.status != 404:
                raise
            return None

    @asynccontextmanager
    async def stream(self, method: str, path: str, **options: Any) -> AsyncIterator[aiohttp.ClientResponse]:
        async with self._answering(None), self._request(method, self._prefix + path, **options) as response:
            try:
                yield response
            except LineTooLong:  # The engine quotes whatever a registry or an archive has said.
                raise DriverError(
                    "the Docker engine sent a message that is too long to read", is_recoverable=True
                ) from None

    async def hijack(self, path: str, body: Any) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        """The bare connection, which aiohttp has no public way to hand over."""
        endpoint, content = self._endpoint, json.dumps(body)
        async with self._answering(MINUTE):
            reader, writer = await (
                asyncio.open_unix_connection(endpoint.path)
                if endpoint.path
                else asyncio.open_connection(endpoint.host, endpoint.port, ssl=endpoint.tls)
            )
            try:
                writer.write(
                    f"POST {self._prefix}{path} HTTP/1.1\r\nHost: docker\r\nConnection: Upgrade\r\n"
                    f"Upgrade: tcp\r\nContent-Type: application/json\r\nContent-Length: {len(content)}\r\n"
                    f"\r\n{content}".encode()
                )
                if (status := int((await reader.readuntil(b"\r\n\r\n")).split()[1])) >= 400:
                    raise RefusalError(status, await reader.read(_MAX_MESSAGE_CHARACTERS))
            except BaseException:
                writer.close()
                raise
        return reader, writer

    async def give_up(self) -> None:
        """Over TCP, a request to a machine that is gone would wait for ever."""
        if not self._endpoint.path:
            await self.close()

    async def close(self) -> None:
        session, self._session = self._session, None
        if session:
            await session.close()

    def _connect(self) -> None:
        try:
            self._endpoint = endpoint = read_endpoint(self.address, self._tls_files)
        except (ValueError, OSError) as error:
            raise DriverError(f"cannot use the Docker endpoint {self.address}: {error}") from None
        self._session = aiohttp.ClientSession(
            connector=aiohttp.UnixConnector(endpoint.path, limit=0)
            if endpoint.path
            else aiohttp.TCPConnector(limit=0, ssl=endpoint.tls or False),
            timeout=aiohttp.ClientTimeout(),
        )

    @asynccontextmanager
    async def _request(self, method: str, path: str, **options: Any) -> AsyncIterator[aiohttp.ClientResponse]:
        if self._session is None:
            raise aiohttp.ClientError("there is no connection")
        endpoint = self._endpoint
        host = "docker" if endpoint.path else join_address(endpoint.host, endpoint.port)
        url = f"{'https' if endpoint.tls else 'http'}://{host}{path}"
        async with self._session.request(method, url, allow_redirects=False, **options) as response:
            if response.status >= 300 and response.status != 304:  # Which is "it runs already".
                raise RefusalError(response.status, await response.read())
            yield response

    @asynccontextmanager
    async def _answering(self, timeout_ns: int | None) -> AsyncIterator[None]:
        try:
            async with timeout_without_lag(timeout_ns) if timeout_ns else asyncio.timeout(None):
                yield
        except (OSError, aiohttp.ClientError, asyncio.IncompleteReadError) as error:
            self._on_failure()
            if isinstance(error, TimeoutError) and timeout_ns:
                cause = f"no answer in {format_duration(timeout_ns)}"
            elif isinstance(error, aiohttp.ClientSSLError):
                cause = str(error.__cause__ or error)
            else:
                cause = getattr(error, "strerror", None) or "the connection broke"
            raise EngineAwayError(f"cannot reach the Docker engine at {self.address}: {cause}") from None
