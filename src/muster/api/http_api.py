"""Answers a request here, or has the server answer it. Every failure becomes a status and one message."""

import socket
from contextlib import aclosing

import msgspec
import structlog

from muster.api.about import AgentInfo
from muster.api.call import Agent, Call
from muster.api.forwarding import forward, to_replies
from muster.api.listener import serve_http
from muster.api.messages import JSON, HttpError, Request, Response, error_response
from muster.api.nomad.routes import ROUTES
from muster.api.parameters import Parameters
from muster.api.routing import Route, Router
from muster.control.refusal import ConflictError, NotFoundError, RefusedError
from muster.host.runtime import Runtime
from muster.jobspec.errors import JobError
from muster.node.node import LocalNode
from muster.rpc import requests
from muster.rpc.calls import CallError, Replies
from muster.server.server import Server
from muster.store.store import StoreError
from muster.wire.decode import InputError, printable

log = structlog.get_logger()


class HttpApi:
    def __init__(
        self, about: AgentInfo, server: Server | None, node: LocalNode | None, runtime: Runtime
    ) -> None:
        self._agent = Agent(about, server, node, runtime)
        self._router = Router(ROUTES)

    async def serve(self, listener: socket.socket, *, max_connections_per_host: int) -> None:
        """Runs until it is cancelled. A limit of 0 is none."""
        await serve_http(listener, self.answer, max_connections_per_host=max_connections_per_host)

    async def answer_forwarded(self, request: requests.Request) -> Replies:
        if not isinstance(request, requests.ForwardHttp):
            raise CallError(400, f"a server does not answer {type(request).__name__}")
        response = await self.answer(
            Request(method=request.method, target=request.target, headers=request.headers, body=request.body)
        )
        async with aclosing(to_replies(response)) as replies:
            async for reply in replies:
                yield reply

    async def answer(self, request: Request) -> Response:
        try:
            response = await self._dispatch(request)
        except Exception as error:
            response = _failure(error, request)
        if self._agent.server and (reason := self._agent.server.stale_reason):
            response.headers["X-Muster-Stale"] = printable(reason, 300).encode("ascii", "replace").decode()
        return response

    async def _dispatch(self, request: Request) -> Response:
        path, _, query = request.target.partition("?")
        route, subject = self._router.find(request.method, path)
        if self._agent.node and not self._is_answered_here(route, subject):
            return await forward(self._agent.node, request)
        call = Call(self._agent, request, Parameters(query), subject)
        call.require_region(call.parameters.text("region"))
        for name in ("filter", *route.refused):
            call.parameters.refuse(name)
        is_pretty = call.parameters.switch("pretty")
        response = await route.handler(call)
        if is_pretty and isinstance(response.body, bytes) and response.headers.get("Content-Type") == JSON:
            response.body = msgspec.json.format(response.body, indent=4) + b"\n"
        return response

    def _is_answered_here(self, route: Route, subject: str) -> bool:
        if self._agent.server or route.place == "agent":
            return True
        node = self._agent.node
        return route.place == "allocation" and node is not None and node.has_allocation(subject)


def _failure(error: Exception, request: Request) -> Response:
    match error:
        case HttpError():
            return error_response(error.status, str(error), error.headers)
        case CallError():
            return error_response(error.status, str(error))
        case NotFoundError():
            return error_response(404, str(error))
        case ConflictError():
            return error_response(409, str(error))
        case RefusedError() | InputError() | JobError():
            return error_response(400, str(error))
        case StoreError():
            return error_response(503, f"the server cannot store changes: {error}")
    log.exception("A request failed", method=request.method, path=printable(request.target.partition("?")[0]))
    return error_response(500, "internal error; see the agent's log")
