"""Tells which node a command is about: the one that is named, or with -self the agent's own."""

from muster.cli.command import switch
from muster.cli.errors import CommandError
from muster.cli.lookup import find_node
from muster.client.nomad import NomadClient

self_switch = switch("-self", "The node of the agent that is asked.", "own")


def chosen_node_id(client: NomadClient, own: bool, prefix: str | None) -> str:
    if own == (prefix is not None):
        raise CommandError("give either -self or a node's id")
    if prefix is not None:
        return str(find_node(client, prefix)["ID"])
    node_id = ((client.get("agent", "self").get("stats") or {}).get("client") or {}).get("node_id")
    if not node_id:
        raise CommandError("-self needs an agent that is a node, and this one is only a server")
    return str(node_id)
