"""Carries a request from an agent that is no server to its server, and the answer back."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Literal

from muster.api.messages import Request, Response, Stream
from muster.node.node import LocalNode
from muster.rpc.calls import CallError, Replies
from muster.rpc.requests import Duplex, ForwardHttp, HttpHead

_CHUNK_BYTES = 256 * 1024  # The node's reports share the connection, and must not wait behind more.
_HOLD_STEPS, _HOLD_STEP_SECONDS = 70, 0.1


async def forward(node: LocalNode, request: Request, face: Literal["nomad", "consul"] = "nomad") -> Response:
    """No header goes along, since no handler reads one."""
    plain = ForwardHttp(
        method=request.method, target=request.target, headers={}, body=request.body, face=face
    )
    replies = node.call_server(Duplex(plain, request.messages) if request.messages else plain)
    head = await anext(replies, None)
    if not isinstance(head, HttpHead):
        await replies.aclose()
        raise CallError(502, "the server sent no answer")
    return Response(head.status, head.headers, Stream(_chunks(replies), replies))


async def forward_patiently(node: LocalNode, request: Request) -> Response:
    """For Consul's clients, which give up a lock at an error. A server that restarts is back in time."""
    waits = 0
    while True:
        was_sent = node.is_connected
        try:
            return await forward(node, request, "consul")
        except CallError as error:
            waits = 0 if was_sent else waits + 1
            # A write that was sent may have been made.
            if error.status != 503 or waits > _HOLD_STEPS or (was_sent and request.method != "GET"):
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
