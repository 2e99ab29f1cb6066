"""A small blocking client for Nomad's HTTP API. Every failure is a `ClientError`."""

import binascii
import json
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

from muster.client.endpoint import Endpoint
from muster.client.errors import ClientError, RefusedError
from muster.client.exchange import NotHttpError, Response, send_request
from muster.client.settings import Settings

READ_TIMEOUT_SECONDS = 60
WRITE_TIMEOUT_SECONDS = 600  # A restart answers only when the task has stopped.
MAX_BLOCK_SECONDS = 30
MAX_ANSWER_BYTES = 512 * 1024 * 1024
MAX_ERROR_BYTES = 64 * 1024
_MIN_POLL_SECONDS = 0.1

Json = Any
# Parameters that are None, False or "" are left out.
Parameter = str | int | bool | None


class Answer(NamedTuple):
    body: Json
    last_index: int
    next_token: str


class NomadClient:
    """A route is the segments after /v1. Each is quoted here, so that no name can become part of the URL."""

    def __init__(self, settings: Settings, on_stale: Callable[[str], None] | None = None) -> None:
        self.settings = settings
        self._on_stale = on_stale

    @cached_property
    def endpoint(self) -> Endpoint:
        return Endpoint(self.settings.address, self.settings.tls)

    def scoped(self, namespace: str | None, region: str | None = None) -> "NomadClient":
        """A client for another namespace or region. What is not given stays as it is."""
        settings = self.settings._replace(
            namespace=namespace or self.settings.namespace, region=region or self.settings.region
        )
        return NomadClient(settings, self._on_stale)

    def get(self, *route: str, **query: Parameter) -> Json:
        return self.request("GET", route, query).body

    def put(self, *route: str, body: Json = None, **query: Parameter) -> Json:
        return self.request("PUT", route, query, body).body

    def delete(self, *route: str, **query: Parameter) -> Json:
        return self.request("DELETE", route, query).body

    def request(
        self, method: str, route: Sequence[str], query: Mapping[str, Parameter], body: Json = None
    ) -> Answer:
        timeout = READ_TIMEOUT_SECONDS if method == "GET" else WRITE_TIMEOUT_SECONDS
        content = bytearray()
        with self._exchange(method, route, query, body, timeout) as response:
            for chunk in response.chunks():
                content += chunk
                if len(content) > MAX_ANSWER_BYTES:
                    raise ClientError(
                        f"the answer from {self.endpoint.name} is over {MAX_ANSWER_BYTES} bytes"
                    )
        try:
            document = json.loads(content) if content or method == "GET" else None
            index = int(response.headers.get("x-nomad-index") or 0)
        except (ValueError, RecursionError):
            raise ClientError(
                f"the answer from {self.endpoint.name} is not JSON; is that a Muster or Nomad agent?"
            ) from None
        return Answer(document, index, response.headers.get("x-nomad-nexttoken", ""))

    def watch(self, *route: str, seconds: float = float("inf")) -> Iterator[Json]:
        """Yield the answer now and after each blocking query, for about `seconds`. Answers may repeat."""
        deadline = time.monotonic() + seconds
        answer = self.request("GET", route, {})
        yield answer.body
        while (started := time.monotonic()) < deadline:
            index = max(answer.last_index, 1)
            wait = int(min(deadline - started, MAX_BLOCK_SECONDS) * 1000) + 1
            answer = self.request("GET", route, {"index": index, "wait": f"{wait}ms"})
            yield answer.body
            if answer.last_index <= index:
                # A proxy that drops the index would otherwise make this loop spin.
                time.sleep(max(0, started + _MIN_POLL_SECONDS - time.monotonic()))

    def stream(self, *route: str, **query: Parameter) -> Iterator[bytes]:
        """The body as it arrives. With `follow`, it may stay silent for any length of time."""
        timeout = None if query.get("follow") else READ_TIMEOUT_SECONDS
        with self._exchange("GET", route, query, None, timeout) as response:
            yield from response.chunks()

    @contextmanager
    def _exchange(
        self,
        method: str,
        route: Sequence[str],
        query: Mapping[str, Parameter],
        body: Json,
        timeout: float | None,
    ) -> Iterator[Response]:
        target, headers, name = self._target(route, query), self._headers(), self.endpoint.name
        content = b"" if body is None else json.dumps(body).encode()
        doubt = "" if method == "GET" else ". The change may or may not have been made"
        with self.endpoint.connect(timeout) as stream, closing(Response(stream)) as response:
            try:
                # An agent says why before it hangs up on a huge body or on a missing certificate.
                with suppress(OSError):
                    send_request(stream, method, target, headers, content)
                response.read_head()
                if self._on_stale and (reason := response.headers.get("x-muster-stale")):
                    self._on_stale(reason)
                if not 200 <= response.status < 300:
                    raise self._refusal(response)
                yield response
            except TimeoutError:
                raise ClientError(f"{name} did not answer within {timeout} s{doubt}") from None
            except OSError as error:
                if type(error).__module__ == "ssl":
                    raise self.endpoint.tls_failure(error) from None
                raise ClientError(f"{name} closed the connection before its answer ended{doubt}") from None
            except NotHttpError:
                raise ClientError(f"{name} does not speak HTTP; is that the agent's HTTP port?") from None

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
            headers["X-Nomad-Token"] = token
        if credentials := self.settings.http_auth or self.endpoint.credentials:
            pair = (credentials if ":" in credentials else f"{credentials}:").encode(errors="replace")
            headers["Authorization"] = f"Basic {binascii.b2a_base64(pair, newline=False).decode()}"
        return headers

    def _refusal(self, response: Response) -> RefusedError:
        content = b""
        for chunk in response.chunks():
            if len(content := content + chunk) >= MAX_ERROR_BYTES:
                break
        text = content[:MAX_ERROR_BYTES].decode(errors="replace").strip()
        if text and "html" not in response.headers.get("content-type", ""):
            return RefusedError(response.status, f"{text} (HTTP {response.status})")
        return RefusedError(
            response.status, f"{self.endpoint.name} answered HTTP {response.status} {response.reason}"
        )
