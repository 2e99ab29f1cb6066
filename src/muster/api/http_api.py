"""Answers a request here, or has the server answer it."""

from contextlib import aclosing

from muster.api.call import Agent, Call
from muster.api.consul.face import ConsulFace
from muster.api.cross_site import cross_site_cause
from muster.api.failures import failure_response
from muster.api.forwarding import forward, to_replies
from muster.api.last_answers import LastAnswers
from muster.api.messages import HttpError, Request, Response, made_pretty
from muster.api.nomad.routes import ROUTES
from muster.api.parameters import Parameters
from muster.api.routing import Route, Router
from muster.rpc import requests
from muster.rpc.calls import CallError, Replies
from muster.text.duration import MILLISECOND, SECOND
from muster.wire.decode import printable


class HttpApi:
    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._router = Router(ROUTES)
        self._last_answers = LastAnswers(agent, "nomad", _age_headers)
        self.consul = ConsulFace(agent)

    async def answer_forwarded(self, request: requests.Request) -> Replies:
        messages = None
        if isinstance(request, requests.Duplex):
            messages, request = request.inputs, request.request
        if not isinstance(request, requests.ForwardHttp):
            raise CallError(400, f"a server does not answer {type(request).__name__}")
        answer = self.consul.answer if request.face == "consul" else self.answer
        response = await answer(
            Request(
                method=request.method,
                target=request.target,
                headers=request.headers,
                body=request.body,
                messages=messages,
            )
        )
        async with aclosing(to_replies(response)) as replies:
            async for reply in replies:
                yield reply

    async def answer(self, request: Request) -> Response:
        try:
            response = await self._dispatch(request)
        except Exception as error:
            response = failure_response(error, request)
        if self._agent.server and (reason := self._agent.server.stale_reason):
            response.headers["X-Muster-Stale"] = printable(reason, 300).encode("ascii", "replace").decode()
        return response

    async def _dispatch(self, request: Request) -> Response:
        path, _, query = request.target.partition("?")
        route, subject = self._router.find(request.method, path)
        if route.acts and (cause := cross_site_cause("PUT", request.headers, on_loopback=False)):
            raise HttpError(403, f"Permission denied: {cause}")
        if self._agent.node and not self._is_answered_here(route, subject):
            if request.method == "GET" and path.startswith("/v1/service"):
                call = Call(self._agent, request, Parameters(query), subject)
                allows_stale = call.parameters.switch("stale")
                return await self._last_answers.read(call, self._agent.node, allows_stale=allows_stale)
            return await forward(self._agent.node, request)
        call = Call(self._agent, request, Parameters(query), subject)
        call.require_region(call.parameters.text("region"))
        for name in route.refused:
            call.parameters.refuse(name)
        is_pretty = call.parameters.switch("pretty")
        response = await route.handler(call)
        return made_pretty(response) if is_pretty else response

    def _is_answered_here(self, route: Route, subject: str) -> bool:
        if self._agent.server or route.place == "agent":
            return True
        node = self._agent.node
        return route.place == "allocation" and node is not None and node.has_allocation(subject)


def _age_headers(age: int) -> dict[str, str]:
    return {
        "X-Nomad-KnownLeader": "false",
        "X-Nomad-LastContact": str(max(age // MILLISECOND, 1)),
        "X-Muster-Stale": "no server can be reached",
        "Age": str(age // SECOND),
    }
