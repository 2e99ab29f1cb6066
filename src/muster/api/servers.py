"""What one server knows of them all. It asks no other, so it can tell even when there is no leader."""

from muster.api.call import Call
from muster.api.messages import Response, json_response
from muster.control.servers import Seat, seats
from muster.server.server import Server


def known_seats(server: Server) -> list[Seat]:
    """Whoever answers is alive, whatever etcd says."""
    return seats(server.state, (*server.council.members, server.council.own))


def living_seats(server: Server) -> list[Seat]:
    return [each for each in known_seats(server) if each.is_alive]


def peer_addresses(server: Server) -> list[str]:
    return [each.peer.rpc_address for each in living_seats(server)]


def leader_address(server: Server) -> str:
    """Empty if there is no leader, or if this server cannot tell."""
    council = server.council
    if server.leads:
        return council.own.rpc_address
    leader = council.leader
    return leader.rpc_address if leader and leader != council.own and not server.stale_reason else ""


async def read_leader(call: Call) -> Response:
    return json_response(leader_address(call.server))


async def list_peers(call: Call) -> Response:
    return json_response(peer_addresses(call.server))


def trouble_of(server: Server) -> str:
    """Why a write that is sent to it cannot be made."""
    if server.stale_reason or server.leads or server.liaison.is_connected:
        return server.stale_reason
    return f"No cluster leader: {server.liaison.trouble or 'an election is under way'}"


def leader_stats(server: Server) -> dict[str, str]:
    return {"server": "true", "leader": str(server.leads).lower(), "leader_addr": leader_address(server)}


def raft_servers(server: Server, name_suffix: str = "") -> list[dict[str, object]]:
    """There is no Raft here, but upgrade scripts ask it for the leader. A voter is one that could lead."""
    leader = leader_address(server)
    return [
        {
            "ID": seat.id,
            "Node": seat.peer.name + name_suffix,
            "Address": seat.peer.rpc_address,
            "Leader": server.leads if seat.peer == server.council.own else seat.peer.rpc_address == leader,
            "Voter": True,
        }
        for seat in living_seats(server)
    ]
