"""What `muster operator debug` reads, besides the usual routes."""

from collections.abc import Awaitable, Callable
from contextlib import aclosing

import msgspec

from muster.api.call import Call
from muster.api.forwarding import to_replies
from muster.api.messages import HttpError, Response, json_response
from muster.api.needs import in_nomad
from muster.api.nomad.access import READ_JOB, listed_namespaces, to_list
from muster.api.nomad.explanations import list_services
from muster.api.routing import Route
from muster.api.servers import known_seats
from muster.host.runtime import timeout_without_lag
from muster.rpc.calls import CallError, Replies
from muster.rpc.requests import ForwardHttp
from muster.text.duration import SECOND
from muster.wire.decode import printable

MAX_NODE_BYTES = 16 * 2**20
NODE_PATIENCE = 10 * SECOND

_OWN_PATH = "/v1/muster/debug/agent"
_READ = in_nomad("agent", "read")


async def read_agent(call: Call) -> Response:
    assert call.agent.report, "only a simulated agent has none"
    return json_response(await call.agent.report(lambda name: call.sees(_may_read(call, name))))


async def read_node(call: Call) -> Response:
    """The node is not shown the token, but told which namespaces that may read.

    A node of any release decodes a ForwardHttp, whereas a new kind of request would end its connection.
    """
    if call.subject not in call.state.nodes:
        raise HttpError(404, f'Unknown node "{printable(call.subject)}"')
    namespaces = [each.name for each in call.state.namespaces if call.sees(_may_read(call, each.name))]
    request = ForwardHttp(method="GET", target=_OWN_PATH, headers={}, body=msgspec.json.encode(namespaces))
    body = bytearray()
    try:
        async with (
            timeout_without_lag(NODE_PATIENCE),
            aclosing(call.server.call_node(call.subject, request)) as replies,
        ):
            async for reply in replies:
                body += reply if isinstance(reply, bytes) else b""
                if len(body) > MAX_NODE_BYTES:
                    raise HttpError(502, f"the node's answer is over {MAX_NODE_BYTES} bytes")
    except TimeoutError:
        raise HttpError(504, "the node did not answer in time") from None
    except CallError as error:
        if error.status == 400:
            raise HttpError(501, "the node is of an earlier release, which keeps no log for this") from None
        raise
    return json_response(bytes(body))


async def answer_server(
    report: Callable[[Callable[[str], bool]], Awaitable[bytes]], request: ForwardHttp
) -> Replies:
    """The node's side of `read_node`."""
    if request.target != _OWN_PATH:
        raise CallError(400, f"a node answers a server only at {_OWN_PATH}")
    try:
        namespaces = msgspec.json.decode(request.body, type=frozenset[str])
    except (ValueError, RecursionError):
        raise CallError(400, "the body must be a list of namespaces") from None
    async with aclosing(to_replies(json_response(await report(namespaces.__contains__)))) as replies:
        async for reply in replies:
            yield reply


async def list_servers(call: Call) -> Response:
    return json_response(
        [
            {
                "Name": seat.peer.name,
                "Version": seat.peer.version,
                "Datacenter": seat.peer.datacenter,
                "RPCAddress": seat.peer.rpc_address,
                "HTTPAddress": seat.peer.http_address,
                "HasHTTPS": call.agent.about.has_https,
                "Alive": seat.is_alive,
                "Answers": seat.peer.name == call.agent.about.name,
            }
            for seat in known_seats(call.server)
        ]
    )


async def list_service_names(call: Call) -> Response:
    """Also of the services of which only a history is left."""
    present = (await list_services(call)).body
    assert isinstance(present, bytes)
    is_listed = listed_namespaces(call)
    keys = {(each.namespace, each.name) for each in msgspec.json.decode(present, type=list[_Named])}
    keys.update(key for key in call.state.history.weights if is_listed(key[0]))
    return json_response([_Named(*key) for key in sorted(keys)])


class _Named(msgspec.Struct, rename="pascal"):
    namespace: str
    name: str


def _may_read(call: Call, namespace: str) -> bool:
    return call.may.nomad.namespace(namespace, READ_JOB)


ROUTES = (
    Route("GET", _OWN_PATH, read_agent, "agent", needs=_READ),
    Route("GET", "/v1/muster/debug/server", read_agent, "any server", needs=_READ),
    Route("GET", "/v1/muster/debug/servers", list_servers, "any server", needs=_READ),
    Route("GET", "/v1/muster/debug/node/{}", read_node, "leader", needs=_READ),
    Route("GET", "/v1/muster/debug/services", list_service_names, needs=to_list(READ_JOB)),
)
