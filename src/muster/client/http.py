"""A small blocking client for what Nomad's and Consul's APIs share. Every failure is a `ClientError`."""

import binascii
import json
import os
import socket
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cached_property
from typing import Any, ClassVar
from urllib.parse import quote, urlencode

from muster.client.endpoint import Endpoint
from muster.client.errors import ClientError, RefusedError, refusal
from muster.client.exchange import SWITCHING_PROTOCOLS, NotHttpError, Response, send_request
from muster.client.settings import Settings
from muster.client.websocket import Websocket

READ_TIMEOUT_SECONDS = 60
WRITE_TIMEOUT_SECONDS = 600  # A restart answers only when the task is back.
MAX_ANSWER_BYTES = 512 * 1024 * 1024
MAX_ERROR_BYTES = 64 * 1024
MAX_REFUSAL_BYTES = 1024 * 1024  # A conflict holds a whole variable.
_SHORTEST_SECRET = 16

Json = Any
# Parameters that are None, False or "" are left out.
Parameter = str | int | bool | None


class HttpClient:
    """A route is the segments after /v1. Each is quoted here, so that no name can become part of the URL."""

    token_header: ClassVar[str]
    filtered_header: ClassVar[str]

    def __init__(self, settings: Settings, on_filtered: Callable[[], None] | None = None) -> None:
        self.settings = settings
        self._on_filtered = on_filtered
        self.was_filtered = False  # ACLs have hidden a part of the last answer.
        self._idle: list[socket.socket] = []

    @cached_property
    def endpoint(self) -> Endpoint:
        return Endpoint(self.settings.address, self.settings.tls, self.settings.connect_timeout_seconds)

    def fetch(
        self,
        method: str,
        route: Sequence[str],
        query: Mapping[str, Parameter],
        body: Json = None,
        timeout: float | None = None,
        max_bytes: int | None = None,
    ) -> tuple[bytearray, Mapping[str, str]]:
        """The answer's body, and its headers by lowercase name."""
        timeout = timeout or (READ_TIMEOUT_SECONDS if method == "GET" else WRITE_TIMEOUT_SECONDS)
        content, limit = bytearray(), max_bytes or MAX_ANSWER_BYTES
        with self._exchange(method, route, query, body, timeout) as response:
            for chunk in response.chunks():
                content += chunk
                if len(content) > limit:
                    raise ClientError(f"the answer from {self.endpoint.name} is over {limit} bytes")
        return content, response.headers

    @contextmanager
    def websocket(self, route: Sequence[str], query: Mapping[str, Parameter]) -> Iterator[Websocket]:
        headers = self._headers() | {
            "Connection": "Upgrade",
            "Upgrade": "websocket",
            "Sec-WebSocket-Version": "13",
            "Sec-WebSocket-Key": binascii.b2a_base64(os.urandom(16), newline=False).decode(),
        }
        with self.endpoint.connect(READ_TIMEOUT_SECONDS) as stream:
            with (
                self._explained(READ_TIMEOUT_SECONDS),
                closing(Response(stream, reads_ahead=False)) as response,
            ):
                send_request(stream, "GET", self._target(route, query), headers, b"")
                response.read_head()
                if response.status != SWITCHING_PROTOCOLS:
                    raise self._refusal(response)
            yield Websocket(stream, self.endpoint.name)

    def _notice(self, headers: Mapping[str, str]) -> None:
        """Sees the headers of every answer."""
        self.was_filtered = headers.get(self.filtered_header) == "true"
        if self._on_filtered and self.was_filtered:
            self._on_filtered()

    @contextmanager
    def _exchange(
        self,
        method: str,
        route: Sequence[str],
        query: Mapping[str, Parameter],
        body: Json,
        timeout: float | None,
    ) -> Iterator[Response]:
        target, headers = self._target(route, query), self._headers()
        if isinstance(body, bytes):
            content, headers["Content-Type"] = body, "application/octet-stream"
        else:
            content = b"" if body is None else json.dumps(body).encode()
        doubt = "" if method == "GET" else ". The change may or may not have been made"
        may_share = self.settings.keep_alive and method == "GET"
        headers["Connection"] = "keep-alive" if may_share else "close"
        with self._explained(timeout, doubt), ExitStack() as cleanup:
            stream, response = self._begin((method, target, headers, content), timeout, may_share, cleanup)
            self._notice(response.headers)
            if not 200 <= response.status < 300:
                raise self._refusal(response)
            yield response
            if may_share and response.is_reusable:
                cleanup.pop_all()
                response.close()
                self._idle.append(stream)

    @contextmanager
    def _explained(self, timeout: float | None, doubt: str = "") -> Iterator[None]:
        name = self.endpoint.name
        try:
            yield
        except TimeoutError:
            raise ClientError(f"{name} did not answer within {timeout} s{doubt}") from None
        except OSError as error:
            if type(error).__module__ == "ssl":
                raise self.endpoint.tls_failure(error) from None
            raise ClientError(f"{name} closed the connection before its answer ended{doubt}") from None
        except NotHttpError:
            raise ClientError(f"{name} does not speak HTTP; is that the agent's HTTP port?") from None

    def _begin(
        self,
        request: tuple[str, str, dict[str, str], bytes],
        timeout: float | None,
        may_share: bool,
        cleanup: ExitStack,
    ) -> tuple[socket.socket, Response]:
        idle = self._take_idle() if may_share else None
        stream = cleanup.enter_context(idle or self.endpoint.connect(timeout))
        stream.settimeout(timeout)
        response = cleanup.enter_context(closing(Response(stream)))
        # An agent says why before it hangs up on a huge body or on a missing certificate.
        with suppress(OSError):
            send_request(stream, *request)
        try:
            response.read_head()
        except OSError:
            if idle is None:
                raise
            # The peer, or a firewall, has dropped it meanwhile. A read can safely be sent again.
            cleanup.close()
            return self._begin(request, timeout, False, cleanup)
        return stream, response

    def _take_idle(self) -> socket.socket | None:
        try:
            return self._idle.pop()
        except IndexError:
            return None

    def close_idle(self) -> None:
        while stream := self._take_idle():
            stream.close()

    def _target(self, route: Sequence[str], query: Mapping[str, Parameter]) -> str:
        parameters = {"namespace": self.settings.namespace, "region": self.settings.region, **query}
        given = {
            name: "true" if value is True else value
            for name, value in parameters.items()
            if value is not None and value is not False and value != ""
        }
        base = quote(self.endpoint.base_path, safe="/%", errors="replace")
        path = "/".join(quote(segment, safe="", errors="replace") for segment in route)
        return f"{base}/v1/{path}?{urlencode(given, errors='replace')}".removesuffix("?")

    def _headers(self) -> dict[str, str]:
        headers = {"Host": self.endpoint.authority, "Content-Type": "application/json"}
        if token := self.settings.token.strip():
            if not (token.isascii() and token.isprintable()):
                raise ClientError("the token holds characters that no token has")
            headers[self.token_header] = token
        if credentials := self.settings.http_auth or self.endpoint.credentials:
            pair = (credentials if ":" in credentials else f"{credentials}:").encode(errors="replace")
            headers["Authorization"] = f"Basic {binascii.b2a_base64(pair, newline=False).decode()}"
        return headers

    def _refusal(self, response: Response) -> RefusedError:
        content = b""
        for chunk in response.chunks():
            if len(content := content + chunk) >= MAX_REFUSAL_BYTES:
                break
        text = content[:MAX_ERROR_BYTES].decode(errors="replace").strip()
        if len(token := self.settings.token.strip()) >= _SHORTEST_SECRET:
            text = text.replace(token, "<the token>")  # A proxy may quote the request.
        message = f"{text} (HTTP {response.status})"
        if not text or "html" in response.headers.get("content-type", ""):
            message = f"{self.endpoint.name} answered HTTP {response.status} {response.reason}"
        return refusal(response.status, message, response.headers.get("retry-after", ""), content)


class ConsulClient(HttpClient):
    token_header = "X-Consul-Token"
    filtered_header = "x-consul-results-filtered-by-acls"
