"""A real Consul, over HTTP. It follows no redirect and uses no proxy, so the token goes to one address."""

import os
import ssl
from collections.abc import Mapping
from types import MappingProxyType
from urllib.parse import urlencode

import aiohttp
import msgspec
from yarl import URL

from muster import __version__
from muster.bridge.consul import FILTERED_HEADER, Answer, ConsulError
from muster.bridge.settings import BridgeSettings
from muster.client.sessions import plain_session
from muster.client.settings import TlsSettings
from muster.client.tls import tls_context
from muster.host.runtime import timeout_without_lag
from muster.model.bridge_marks import BRIDGE_AGENT
from muster.text.duration import MILLISECOND, MINUTE, SECOND, format_duration
from muster.wire.decode import printable

MAX_ANSWER_BYTES = 64 << 20
PATIENCE = 10 * SECOND  # Consul holds a call for 7 s while it has no leader, and then says so.
_MAX_COMPLAINT_BYTES = 64 << 10


class HttpConsul:
    def __init__(self, settings: BridgeSettings, patience: int = PATIENCE) -> None:
        """Raises ClientError if a certificate cannot be loaded."""
        self._settings, self._patience = settings, patience
        files = TlsSettings(
            ca_cert=settings.ca_file, client_cert=settings.cert_file, client_key=settings.key_file
        )
        self._uses_tls = settings.address.startswith("https:")
        self._session = plain_session(
            # No limit, or a withdrawal would queue behind blocking queries.
            connector=aiohttp.TCPConnector(limit=0, ssl=tls_context(files) if self._uses_tls else True),
            headers={"User-Agent": BRIDGE_AGENT + __version__},
        )

    async def close(self) -> None:
        await self._session.close()

    async def read(
        self,
        path: str,
        query: Mapping[str, str] = MappingProxyType({}),
        *,
        after: int = 0,
        wait: int = MINUTE,
    ) -> Answer:
        if not after:
            return await self._call("GET", path, query, None, self._patience)
        blocking = {**query, "index": str(after), "wait": f"{wait // MILLISECOND}ms"}
        # Consul adds up to a sixteenth, so that its waiters do not all return together.
        return await self._call("GET", path, blocking, None, wait + wait // 16 + self._patience)

    async def write(self, path: str, body: object) -> Answer:
        return await self._call("PUT", path, {}, msgspec.json.encode(body), self._patience)

    async def _call(
        self, method: str, path: str, query: Mapping[str, str], body: bytes | None, limit: int
    ) -> Answer:
        settings = self._settings
        if settings.datacenter:
            query = {**query, "dc": settings.datacenter}
        try:
            async with (
                timeout_without_lag(limit),
                self._session.request(
                    method,
                    URL(f"{settings.address}{path}?{urlencode(query)}".removesuffix("?"), encoded=True),
                    data=body,
                    headers={"X-Consul-Token": settings.token} if settings.token else None,
                    allow_redirects=False,
                    server_hostname=(self._uses_tls and settings.tls_server_name) or None,
                ) as response,
            ):
                return await self._answer(response)
        except TimeoutError:
            raise ConsulError(f"no answer from {settings.address} within {format_duration(limit)}") from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise ConsulError(
                f"cannot reach {settings.address}: {self._shown(connection_trouble(error))}"
            ) from None

    async def _answer(self, response: aiohttp.ClientResponse) -> Answer:
        status, content = response.status, bytearray()
        most = MAX_ANSWER_BYTES if status == 200 else _MAX_COMPLAINT_BYTES
        while len(content) <= most and (chunk := await response.content.readany()):
            content += chunk
        if 300 <= status < 400:
            raise ConsulError(f"{self._settings.address} redirects ({status}), which is not followed", status)
        if status != 200:
            said = self._shown(content.decode(errors="replace").strip())
            raise ConsulError(f"{self._settings.address} answered {status}: {said}", status)
        if len(content) > most:
            raise ConsulError(f"the answer to {response.url.path} is larger than {most >> 20} MiB", status)
        index = response.headers.get("X-Consul-Index", "")
        return Answer(
            bytes(content),
            int(index) if index.isdecimal() and len(index) < 20 else 0,
            response.headers.get(FILTERED_HEADER) == "true",
        )

    def _shown(self, text: str) -> str:
        token = self._settings.token
        return printable(text.replace(token, "(hidden)") if token else text, 300)


def connection_trouble(error: Exception) -> str:
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        reason = getattr(error.certificate_error, "verify_message", error.certificate_error)
        return f"{str(reason).rstrip('.')}; check ca_file and tls_server_name"
    if isinstance(error, aiohttp.ClientConnectorError):
        cause = error.os_error
        if isinstance(cause, ssl.SSLError) or (cause.errno or 0) <= 0:
            return str(cause.strerror or cause)
        return os.strerror(cause.errno or 0)
    if isinstance(error, aiohttp.ClientResponseError):  # Its text has the request's headers.
        return "the answer is not HTTP"
    return str(error) or type(error).__name__
