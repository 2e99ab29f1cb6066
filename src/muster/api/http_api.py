"""Answers a request here, or has the server answer it."""

from contextlib import aclosing
from functools import partial

from msgspec.structs import replace

from muster.api.call import Agent, Call
from muster.api.consul.face import ConsulFace
from muster.api.credentials import with_credentials
from muster.api.cross_site import cross_site_cause
from muster.api.failures import failure_response
from muster.api.forwarding import gather_body, to_replies
from muster.api.gate import guarded
from muster.api.large_bodies import NO_LARGE_BODY, may_send_large
from muster.api.last_answers import LastAnswers
from muster.api.leader import ask_leader
from muster.api.messages import MAX_BODY_BYTES, HttpError, Request, Response, made_pretty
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
        if isinstance(request, requests.ResolveToken):
            assert self._agent.server, "only a server is asked"
            if held := self._agent.server.authority.pass_of(request.secret):
                yield held.standing
            return
        messages = None
        if isinstance(request, requests.Duplex):
            messages, request = request.inputs, request.request
        if not isinstance(request, requests.ForwardHttp):
            raise CallError(400, f"a server does not answer {type(request).__name__}")
        asked = Request(
            method=request.method,
            target=request.target,
            headers=request.headers,
            body=request.body,
            messages=messages,
            is_forwarded=True,
            client=request.client,
            token=request.token,
            is_guarded=request.is_guarded,
            is_from_task=request.is_from_task,
        )
        if request.streamed_bytes and messages:
            if request.streamed_bytes > MAX_BODY_BYTES and not await may_send_large(self._agent, asked):
                raise CallError(403, NO_LARGE_BODY)
            asked = replace(asked, body=await gather_body(request, messages), messages=None)
        response = await (self.consul.answer if request.face == "consul" else self.answer)(asked)
        async with aclosing(to_replies(response)) as replies:
            async for reply in replies:
                yield reply

    async def answer(self, request: Request) -> Response:
        try:
            response = await self._dispatch(request)
        except Exception as error:
            response = failure_response(error, request)
        server = self._agent.server
        if server and server.leads and server.stale_reason:
            response.headers["X-Muster-Stale"] = _header_text(server.stale_reason)
        return response

    async def _dispatch(self, request: Request) -> Response:
        path, _, query = request.target.partition("?")
        route, subject = self._router.find(request.method, path)
        if route.acts and (cause := cross_site_cause("PUT", request.headers, on_loopback=False)):
            raise HttpError(403, f"Permission denied: {cause}")
        parameters = Parameters(query)
        request = with_credentials(request, parameters, is_closed=self._agent.door.is_closed)
        call, here = Call(self._agent, request, parameters, subject), partial(_answer_here, route)
        server, node = self._agent.server, self._agent.node
        if route.place == "agent" or (route.place == "allocation" and node and node.has_allocation(subject)):
            return await here(call)
        is_read = request.method == "GET" and not route.acts
        allows_stale = is_read and route.place == "server" and call.parameters.switch("stale")
        is_at_hand = server and (server.replica.has_cluster or path == "/v1/status/leader")
        if server and (route.place == "any server" or (allows_stale and is_at_hand)):
            return await _answer_stale(route, call)
        if node and not server and is_read and path.startswith("/v1/service"):
            return await self._last_answers.read(call, node, allows_stale=allows_stale)
        return await ask_leader(call, "nomad", here, is_read=is_read)


async def _answer_here(route: Route, call: Call) -> Response:
    call.require_region(call.parameters.text("region"))
    for name in route.refused:
        call.parameters.refuse(name)
    is_pretty = call.parameters.switch("pretty")
    response = await guarded(route, call, "nomad")
    return made_pretty(response) if is_pretty else response


async def _answer_stale(route: Route, call: Call) -> Response:
    try:
        response = await _answer_here(route, call)
    except HttpError as error:
        response = failure_response(error, call.request)
    if not (server := call.server).leads:
        response.headers["X-Nomad-LastContact"] = str(server.council.lag // MILLISECOND)
        if server.stale_reason:
            response.headers |= _age_headers(server.age, server.stale_reason)
    return response


def _header_text(text: str) -> str:
    return printable(text, 300).encode("ascii", "replace").decode()


def _age_headers(age: int, cause: str = "no server can be reached") -> dict[str, str]:
    return {
        "X-Nomad-KnownLeader": "false",
        "X-Nomad-LastContact": str(max(age // MILLISECOND, 1)),
        "X-Muster-Stale": _header_text(cause),
        "Age": str(age // SECOND),
    }
