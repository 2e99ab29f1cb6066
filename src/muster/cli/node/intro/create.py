"""Create a token with which a new node joins."""

from muster.cli.api_command import api_command
from muster.cli.command import json_switch, option, positive_duration
from muster.cli.output import say, say_json
from muster.client.nomad import NomadClient


@api_command("muster node intro create -node-name worker-7 -ttl 10m")
@option("-node-name", "NAME", "Only the node of this name may use it.", default="")
@option("-node-pool", "NAME", "Only a node of this pool may use it; by default the pool default.", default="")
@option(
    "-ttl", "DURATION", "How long it is valid; by default as the server sees fit.", type=positive_duration
)
@json_switch
def command(client: NomadClient, node_name: str, node_pool: str, ttl: str | None, as_json: bool) -> None:
    """The new agent takes it as NOMAD_CLIENT_INTRO_TOKEN, -client-intro-token or acl.tokens.join."""
    request = {"NodeName": node_name, "NodePool": node_pool, **({"TTL": ttl} if ttl else {})}
    answer = client.put("acl", "identity", "client-introduction-token", body=request)
    if as_json:
        say_json(answer)
    else:
        say(f"Successfully generated client introduction token:\n\n{answer['JWT']}")
