"""A real Vault, over HTTP. It uses no proxy, and reads none of Vault's environment variables."""

import ssl
from collections.abc import Mapping
from contextlib import suppress
from types import MappingProxyType
from typing import Any, TypeVar
from urllib.parse import quote, urlencode

import aiohttp
import msgspec
from yarl import URL

from muster import __version__
from muster.bridge.http_consul import connection_trouble
from muster.client.errors import ClientError
from muster.client.sessions import plain_session
from muster.client.settings import TlsSettings
from muster.client.tls import load_tls_context
from muster.host.runtime import Runtime, timeout_without_lag
from muster.node.vault.client import Method, VaultAccess, VaultError, VaultReply, VaultStatus
from muster.node.vault.settings import VaultSettings
from muster.text.duration import SECOND, format_duration
from muster.wire.decode import printable

MAX_ANSWER_BYTES = 4 << 20
PATIENCE = 60 * SECOND  # A secrets engine may have to make a key, or a cloud's credentials.
_CONNECT_SECONDS = 10
_CONNECTIONS = 64
_RELOAD_INTERVAL = 10 * SECOND

# A fraction stays as it was written, since a template prints it so.
_REPLY = msgspec.json.Decoder(VaultReply, float_hook=msgspec.Raw)
_STATUS = msgspec.json.Decoder(VaultStatus)

Decoded = TypeVar("Decoded")


class _Complaint(msgspec.Struct):
    errors: list[str] | None = None
    # A deleted secret's answer has these two instead. Many a gateway's has a `request_id` too.
    request_id: str | None = None
    data: dict[str, Any] | None = None


class HttpVault:
    def __init__(self, settings: VaultSettings, runtime: Runtime, patience: int = PATIENCE) -> None:
        """Raises ClientError if a certificate cannot be loaded."""
        self.settings, self._runtime, self._patience = settings, runtime, patience
        self._tls = self._load_tls() if settings.address.startswith("https:") else None
        self._loaded_at = runtime.steady()
        self._session = plain_session(
            connector=aiohttp.TCPConnector(limit=_CONNECTIONS),
            headers={"User-Agent": f"Muster/{__version__}", "X-Vault-Request": "true"},
            connect_seconds=_CONNECT_SECONDS,
        )

    async def close(self) -> None:
        await self._session.close()

    async def status(self) -> VaultStatus:
        content = await self._call("GET", self._url("sys/seal-status", {}), VaultAccess(), None)
        return self._decoded(_STATUS, content)

    async def request(
        self,
        method: Method,
        path: str,
        access: VaultAccess,
        *,
        query: Mapping[str, str] = MappingProxyType({}),
        body: Mapping[str, Any] | None = None,
    ) -> VaultReply:
        try:
            url = self._url(path, {**query, "list": "true"} if method == "LIST" else query)
            data = msgspec.json.encode(body or {}) if method == "PUT" else None
        except UnicodeError:
            raise VaultError("a request to Vault can hold only text", 400) from None
        # Vault takes POST for PUT, which aiohttp would repeat by itself over a new connection.
        content = await self._call("POST" if method == "PUT" else "GET", url, access, data)
        return self._decoded(_REPLY, content) if content else VaultReply()

    def _url(self, path: str, query: Mapping[str, str]) -> URL:
        parts = [part for part in path.split("/") if part not in ("", ".")]
        if ".." in parts:
            raise VaultError('a path in Vault cannot have ".."', 400)
        target = f"{self.settings.address}/v1/{quote('/'.join(parts))}?{urlencode(query)}"
        return URL(target.removesuffix("?"), encoded=True)

    async def _call(self, method: str, url: URL, access: VaultAccess, data: bytes | None) -> bytes:
        try:
            async with timeout_without_lag(self._patience):
                status, location, content = await self._exchange(method, url, access, data)
                if status == 307:
                    url = self._active_node(url, location)
                    status, _, content = await self._exchange(method, url, access, data)
        except (aiohttp.ClientError, OSError, ValueError) as error:
            await self._reload_tls()
            is_late = type(error) is TimeoutError
            cause = (
                f"no answer in {format_duration(self._patience)}" if is_late else connection_trouble(error)
            )
            raise VaultError(f"cannot reach Vault at {url.origin()}: {_shown(cause, access)}") from None
        if status not in (200, 204):
            raise _error(status, content, access)
        return content

    async def _exchange(
        self, method: str, url: URL, access: VaultAccess, data: bytes | None
    ) -> tuple[int, str, bytes]:
        headers = {"X-Vault-Token": access.token, "X-Vault-Namespace": access.namespace}
        async with self._session.request(
            method,
            url,
            data=data,
            headers={name: value for name, value in headers.items() if value},
            allow_redirects=False,
            ssl=self._tls or True,
            server_hostname=(self._tls and self.settings.tls_server_name) or None,
        ) as response:
            content = bytearray()
            while chunk := await response.content.readany():
                content += chunk
                if len(content) > MAX_ANSWER_BYTES:
                    raise VaultError(f"Vault's answer is larger than {MAX_ANSWER_BYTES >> 20} MiB")
            return response.status, response.headers.get("Location", ""), bytes(content)

    def _active_node(self, asked: URL, location: str) -> URL:
        """Where a standby points. A token goes to another host only if a certificate vouches for both."""
        target = asked.join(URL(location))
        is_verified = self._tls is not None and not self.settings.tls_skip_verify
        if target.scheme != asked.scheme or not (is_verified or target.host == asked.host):
            raise VaultError(
                f"Vault redirects to {printable(str(target.origin()), 200)}, which is not followed: "
                "only verified TLS may lead to another host"
            )
        return asked.with_host(target.host or "").with_port(target.port)

    def _decoded(self, decoder: "msgspec.json.Decoder[Decoded]", content: bytes) -> Decoded:
        try:
            return decoder.decode(content)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            raise VaultError(f"the answer of {self.settings.address} is not one of Vault's") from None

    def _load_tls(self) -> ssl.SSLContext:
        settings = self.settings
        files = (settings.ca_file, settings.ca_path, settings.cert_file, settings.key_file)
        return load_tls_context(TlsSettings(*files, skip_verify=settings.tls_skip_verify))

    async def _reload_tls(self) -> None:
        """A connection may have failed because the files have been renewed."""
        if self._tls and self._runtime.steady() >= self._loaded_at + _RELOAD_INTERVAL:
            self._loaded_at = self._runtime.steady()
            with suppress(ClientError):
                self._tls = await self._runtime.offload(self._load_tls)


def _error(status: int, content: bytes, access: VaultAccess) -> VaultError:
    with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
        complaint = msgspec.json.decode(content, type=_Complaint)
        if complaint.errors is not None or None not in (complaint.request_id, complaint.data):
            said = _shown("; ".join(complaint.errors or ()), access)
            return VaultError(f"Vault answered {status}: {said}".removesuffix(": "), status)
    # It has no status, since a load balancer's refusal says nothing about a token or a secret.
    said = _shown(content.decode(errors="replace"), access)
    return VaultError(f"Vault's address answered {status}: {said}".removesuffix(": "))


def _shown(text: str, access: VaultAccess) -> str:
    return printable(" ".join((text.replace(access.token, "[token]") if access.token else text).split()), 400)
