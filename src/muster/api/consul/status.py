"""The cluster, and the features of Consul that tools ask about in passing."""

from muster.api.call import Call
from muster.api.consul.reads import read_response
from muster.api.messages import HttpError, Response, json_response


async def read_leader(call: Call) -> Response:
    return json_response(call.agent.about.rpc_address)


async def list_peers(call: Call) -> Response:
    return json_response([call.agent.about.rpc_address])


async def list_datacenters(call: Call) -> Response:
    return json_response([call.agent.registry.reporter.datacenter])


async def list_nothing(call: Call) -> Response:
    return read_response(call, [], 1)


async def refuse_acl(call: Call) -> Response:
    """In the words by which tools recognize that everything is allowed."""
    raise HttpError(401, "ACL support disabled")
