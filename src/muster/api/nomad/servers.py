"""The servers: who they are, who leads, and forgetting one that has failed."""

from functools import partial
from typing import Any

from muster.api.call import Call
from muster.api.messages import HttpError, Response, json_response
from muster.api.needs import MANAGEMENT, NO_TOKEN, in_nomad
from muster.api.routing import Route
from muster.api.servers import known_seats, list_peers, raft_servers, read_leader
from muster.control.servers import Seat, remove_server
from muster.text.address import host_of


async def list_members(call: Call) -> Response:
    about = call.agent.about
    origin = {"ServerName": about.name, "ServerRegion": about.region, "ServerDC": about.datacenter}
    return json_response(
        {**origin, "Members": [member_of(each, about.region) for each in known_seats(call.server)]}
    )


async def read_raft_configuration(call: Call) -> Response:
    servers = raft_servers(call.server, f".{call.agent.about.region}")
    return json_response({"Servers": [each | {"RaftProtocol": "unknown"} for each in servers], "Index": 0})


async def force_leave(call: Call) -> Response:
    """The name may have its region, as in the list of members."""
    given = call.parameters.text("node")
    if not given:
        raise HttpError(400, 'missing node to force leave: name a server in the parameter "node"')
    name = given.removesuffix(f".{call.agent.about.region}")
    if not any(each.peer.name == name for each in known_seats(call.server)):
        name = given
    await call.server.submit(partial(remove_server, name=name, members=call.server.council.members))
    return Response(200, {})


def member_of(seat: Seat, region: str) -> dict[str, Any]:
    """Nomad gives its gossip port here. Servers do not gossip, so this is the port that nodes dial."""
    peer = seat.peer
    host, port = host_of(peer.rpc_address), peer.rpc_address.rpartition(":")[2]
    tags = {"role": "nomad", "region": region, "dc": peer.datacenter, "build": peer.version, "id": seat.id}
    if seat.is_alive:
        tags["protocol"] = str(peer.protocol)
    return {
        "Name": f"{peer.name}.{region}",
        "Addr": host,
        "Port": int(port or 0),
        "Status": "alive" if seat.is_alive else "failed",
        "Tags": {**tags, "rpc_addr": host, "port": port, "product": "Muster"},
    }


ROUTES = (
    Route("GET", "/v1/status/leader", read_leader, needs=NO_TOKEN),
    Route("GET", "/v1/status/peers", list_peers, "any server", needs=NO_TOKEN),
    Route("GET", "/v1/agent/members", list_members, "any server", needs=in_nomad("node", "read")),
    Route("PUT", "/v1/agent/force-leave", force_leave, needs=in_nomad("agent", "write")),
    Route("GET", "/v1/operator/raft/configuration", read_raft_configuration, "any server", needs=MANAGEMENT),
)
