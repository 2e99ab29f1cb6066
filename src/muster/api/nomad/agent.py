"""What an agent says about itself. It needs no server for this."""

from typing import Any

from muster import __version__
from muster.api.about import AgentInfo
from muster.api.call import Call
from muster.api.messages import HttpError, Response, json_response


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
        "ACL": {"Enabled": False},
        "UI": {"Enabled": False, "ShowCLIHints": False},
        "Version": {"Version": __version__},
    }
    stats = {}
    if server:
        stats["nomad"] = {"server": "true", "leader": "true", "leader_addr": about.rpc_address}
    if node:
        stats["client"] = {"node_id": node.profile.id, "known_servers": ",".join(_servers(call))}
    member = _member(about) if server else {"Name": about.name, "Status": "none", "Tags": None}
    return json_response({"config": config, "member": member, "stats": stats})


async def read_health(call: Call) -> Response:
    server, node = call.agent.server, call.agent.node
    troubles = {}
    if node:
        troubles["client"] = "" if node.is_connected else "not connected to a server"
    if server:
        troubles["server"] = server.stale_reason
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


async def list_members(call: Call) -> Response:
    about = call.agent.about
    origin = {"ServerName": about.name, "ServerRegion": about.region, "ServerDC": about.datacenter}
    return json_response({**origin, "Members": [_member(about)]})


async def list_servers(call: Call) -> Response:
    return json_response(_servers(call))


def _servers(call: Call) -> list[str]:
    about = call.agent.about
    return sorted(about.servers) or [about.rpc_address]


def _member(about: AgentInfo) -> dict[str, Any]:
    """Nomad gives its gossip port here. Servers do not gossip, so this is the port that nodes dial."""
    host, _, port = about.rpc_address.rpartition(":")
    host = host.strip("[]")
    tags = {"role": "nomad", "region": about.region, "dc": about.datacenter, "build": __version__}
    return {
        "Name": f"{about.name}.{about.region}",
        "Addr": host,
        "Port": int(port or 0),
        "Status": "alive",
        "Tags": {**tags, "rpc_addr": host, "port": port},
    }
