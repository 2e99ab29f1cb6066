"""What an agent says about itself. It needs no server for this."""

from muster import __version__
from muster.api.call import Call
from muster.api.messages import HttpError, Response, json_response
from muster.api.nomad.servers import member_of
from muster.api.servers import known_seats, leader_stats, peer_addresses, trouble_of


async def read_self(call: Call) -> Response:
    about, server, node = call.agent.about, call.agent.server, call.agent.node
    config = {
        "NodeName": about.name,
        "Region": about.region,
        "Datacenter": about.datacenter,
        "DataDir": about.data_dir,
        "LogLevel": about.log_level.upper(),
        "DevMode": about.dev,
        "AdvertiseAddrs": {"HTTP": about.http_address, "RPC": about.rpc_address},
        "Server": {"Enabled": server is not None},
        "Client": {"Enabled": node is not None, "Servers": about.servers},
        "ACL": {"Enabled": call.agent.door.is_closed},
        "UI": {"Enabled": about.has_ui, "ShowCLIHints": False},
        "Version": {"Version": __version__},
    }
    stats, member = {}, {"Name": about.name, "Status": "none", "Tags": None}
    if server:
        stats["nomad"] = leader_stats(server)
        (own,) = (each for each in known_seats(server) if each.peer.name == about.name)
        member = member_of(own, about.region)
    if node:
        stats["client"] = {"node_id": node.profile.id, "known_servers": ",".join(_servers(call))}
    return json_response({"config": config, "member": member, "stats": stats})


async def read_health(call: Call) -> Response:
    server, node = call.agent.server, call.agent.node
    troubles = {}
    if node:
        troubles["client"] = "" if node.is_connected else "not connected to a server"
    if server:
        troubles["server"] = trouble_of(server)
    if asked := call.parameters.all("type"):
        if not {"client", "server"}.issuperset(asked):
            raise HttpError(400, 'the parameter "type" must be "client" or "server"')
        troubles = {role: troubles.get(role, f"{role} not enabled") for role in asked}
    response = json_response(
        {role: {"ok": not cause, "message": cause or "ok"} for role, cause in troubles.items()}
    )
    if any(troubles.values()):
        response.status = 503
    return response


async def list_servers(call: Call) -> Response:
    return json_response(_servers(call))


def _servers(call: Call) -> list[str]:
    server, node = call.agent.server, call.agent.node
    return sorted(peer_addresses(server) if server else node.servers if node else ())
