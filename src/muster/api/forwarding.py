"""Carries a request from any other agent to the leader, and the answer back."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Literal, Protocol

from muster.api.messages import Request, Response, Stream
from muster.node.node import LocalNode
from muster.rpc.calls import CallError, Replies
from muster.rpc.requests import Duplex, ForwardHttp, HttpHead

_CHUNK_BYTES = 256 * 1024  # The node's reports share the connection, and must not wait behind more.
_HOLD_STEPS, _HOLD_STEP_SECONDS = 70, 0.1


Face = Literal["nomad", "consul"]


class Path(Protocol):
    def call_server(self, request: ForwardHttp | Duplex) -> Replies: ...


async def forward(path: Path, request: Request, face: Face) -> Response:
    """No header goes along, since no handler reads one."""
    plain = ForwardHttp(
        method=request.method, target=request.target, headers={}, body=request.body, face=face
    )
    replies = path.call_server(Duplex(plain, request.messages) if request.messages else plain)
    try:
        head = await anext(replies, None)
    except CallError as error:
        if error.status == 503 and request.method != "GET":
            raise CallError(503, f"{error}; the change may or may not have been made") from None
        raise
    if not isinstance(head, HttpHead):
        await replies.aclose()
        raise CallError(502, "the server sent no answer")
    return Response(head.status, head.headers, Stream(_chunks(replies), replies))


async def forward_from_node(node: LocalNode, request: Request, face: Face) -> Response:
    """Waits for an election. For Consul's clients, which give up a lock at an error, also for a restart."""
    if face == "nomad" and not node.knows_several_servers:
        return await forward(node, request, face)
    waits = 0
    while True:
        was_sent = node.is_connected
        try:
            return await forward(node, request, face)
        except CallError as error:
            waits = 0 if was_sent else waits + 1
            # A write that was sent may have been made.
            is_repeatable = request.method == "GET" and not request.messages
            if error.status != 503 or waits > _HOLD_STEPS or (was_sent and not is_repeatable):
                raise
        await asyncio.sleep(_HOLD_STEP_SECONDS)


async def to_replies(response: Response) -> Replies:
    body = response.body
    if isinstance(body, Stream):
        async with aclosing(body):
            yield HttpHead(status=response.status, headers=response.headers)
            async for chunk in body.chunks:
                yield chunk
    else:
        yield HttpHead(status=response.status, headers={**response.headers, "Content-Length": str(len(body))})
        for start in range(0, len(body), _CHUNK_BYTES):
            yield body[start : start + _CHUNK_BYTES]


async def _chunks(replies: Replies) -> AsyncGenerator[bytes, None]:
    async for reply in replies:
        if isinstance(reply, bytes):
            yield reply
