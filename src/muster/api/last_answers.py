"""A node's memory of the reads that it forwarded, for `?stale` while no server can be reached."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable
from contextlib import aclosing
from typing import NamedTuple

from muster.api.call import Agent, Call
from muster.api.forwarding import Face, forward, forward_from_node, with_wait
from muster.api.messages import Request, Response, Stream
from muster.api.waiting import requested_wait
from muster.node.node import LocalNode
from muster.rpc.calls import CallError
from muster.text.duration import SECOND

MAX_KEPT_BYTES = 16 << 20
MAX_ANSWER_BYTES = 2 << 20
_OVERHEAD_BYTES = 1024
_POLL_SECONDS = 0.25
_TIMING = ("index", "wait", "stale", "consistent", "cached", "token")


class _Kept(NamedTuple):
    status: int
    headers: dict[str, str]
    body: bytes
    time: int


class LastAnswers:
    def __init__(self, agent: Agent, face: Face, age_headers: Callable[[int], dict[str, str]]) -> None:
        self._agent, self._face, self._age_headers = agent, face, age_headers
        self._kept: OrderedDict[object, _Kept] = OrderedDict()
        self._bytes = 0

    async def read(self, call: Call, node: LocalNode, *, allows_stale: bool) -> Response:
        key = (call.request.target.partition("?")[0], call.parameters.without(_TIMING))
        kept = self._kept.get(key)
        if not (kept and allows_stale):
            return await self._keep(await forward_from_node(call, node, self._face), key)
        known = call.parameters.number("index") or 0
        is_blocking = known >= int(kept.headers.get(f"X-{self._face.title()}-Index", 1))
        now = self._agent.runtime.steady
        deadline = now() + (requested_wait(call) if is_blocking else 0)
        attempt = asyncio.ensure_future(self._fetch_persistently(call.request, node, key, deadline))
        try:
            # A frozen server keeps its connection, so only the node's own heartbeats tell that it is away.
            while not (self._agent.directory.age and now() >= deadline):
                await asyncio.wait([attempt], timeout=max((deadline - now()) / SECOND, _POLL_SECONDS))
                if attempt.done():
                    return attempt.result()
        finally:
            attempt.cancel()
        kept = self._kept.get(key, kept)
        return Response(kept.status, kept.headers | self._age_headers(max(now() - kept.time, 1)), kept.body)

    async def _fetch_persistently(
        self, request: Request, node: LocalNode, key: object, deadline: int
    ) -> Response:
        attempt = request
        while True:
            try:
                return await self._keep(await forward(node, attempt, self._face), key)
            except CallError as error:
                if error.status != 503:
                    raise
            await asyncio.sleep(_POLL_SECONDS)
            attempt = with_wait(request, deadline - self._agent.runtime.steady())

    async def _keep(self, response: Response, key: object) -> Response:
        if response.status >= 500:  # That is just when the last answer is needed.
            return response
        size = int(response.headers.get("Content-Length", MAX_ANSWER_BYTES + 1))
        if response.status not in (200, 404) or size > MAX_ANSWER_BYTES:
            self._forget(key)
            return response
        assert isinstance(response.body, Stream)
        async with aclosing(response.body) as stream:
            body = b"".join([chunk async for chunk in stream.chunks])
        headers = {name: value for name, value in response.headers.items() if name != "Content-Length"}
        self._forget(key)
        self._kept[key] = _Kept(response.status, headers, body, self._agent.runtime.steady())
        self._bytes += len(body) + len(repr(key)) + _OVERHEAD_BYTES
        while self._bytes > MAX_KEPT_BYTES:
            self._forget(next(iter(self._kept)))
        return Response(response.status, dict(headers), body)

    def _forget(self, key: object) -> None:
        if kept := self._kept.pop(key, None):
            self._bytes -= len(kept.body) + len(repr(key)) + _OVERHEAD_BYTES
