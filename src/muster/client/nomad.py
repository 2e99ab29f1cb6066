"""Nomad's HTTP API, as plain JSON. Every failure is a `ClientError`."""

import json
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from muster.client.errors import ClientError, DeniedError
from muster.client.http import READ_TIMEOUT_SECONDS, HttpClient, Json, Parameter
from muster.client.settings import Settings

MAX_BLOCK_SECONDS = 30
_MIN_POLL_SECONDS = 0.1
_RECHECK_SECONDS = 10


class Answer(NamedTuple):
    body: Json
    last_index: int
    next_token: str


class NomadClient(HttpClient):
    token_header = "X-Nomad-Token"
    filtered_header = "x-nomad-results-filtered-by-acls"

    def __init__(
        self,
        settings: Settings,
        on_stale: Callable[[str], None] | None = None,
        on_filtered: Callable[[], None] | None = None,
    ) -> None:
        super().__init__(settings, on_filtered)
        self._on_stale = on_stale

    def scoped(self, namespace: str | None, region: str | None = None) -> "NomadClient":
        """A client for another namespace or region. What is not given stays as it is."""
        settings = self.settings._replace(
            namespace=namespace or self.settings.namespace, region=region or self.settings.region
        )
        return NomadClient(settings, self._on_stale, self._on_filtered)

    def get(self, *route: str, **query: Parameter) -> Json:
        return self.request("GET", route, query).body

    def put(self, *route: str, body: Json = None, **query: Parameter) -> Json:
        return self.request("PUT", route, query, body).body

    def delete(self, *route: str, **query: Parameter) -> Json:
        return self.request("DELETE", route, query).body

    def request(
        self,
        method: str,
        route: Sequence[str],
        query: Mapping[str, Parameter],
        body: Json = None,
        timeout: float | None = None,
    ) -> Answer:
        content, headers = self.fetch(method, route, query, body, timeout)
        try:
            document = json.loads(content) if content or method == "GET" else None
            index = int(headers.get("x-nomad-index") or 0)
        except (ValueError, RecursionError):
            raise ClientError(
                f"the answer from {self.endpoint.name} is not JSON; is that a Muster or Nomad agent?"
            ) from None
        return Answer(document, index, headers.get("x-nomad-nexttoken", ""))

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
        has_begun = False
        try:
            with self._exchange("GET", route, query, None, timeout) as response:
                has_begun = True
                yield from response.chunks()
        except ClientError:
            if has_begun:
                self._require_still_allowed(route, query)
            raise

    def _require_still_allowed(self, route: Sequence[str], query: Mapping[str, Parameter]) -> None:
        """An answer that is cut short cannot say why, so the request is made once more for its status."""
        try:
            with self._exchange("GET", route, query, None, _RECHECK_SECONDS):
                pass
        except DeniedError as error:
            message = f"the stream was ended, since its token no longer allows it: {error}"
            raise DeniedError(error.status, message) from None
        except ClientError:
            pass

    def _notice(self, headers: Mapping[str, str]) -> None:
        super()._notice(headers)
        if self._on_stale and (reason := headers.get("x-muster-stale")):
            self._on_stale(reason)
