"""List policies."""

from muster.cli.api_command import api_command
from muster.cli.command import json_switch
from muster.cli.output import records, say, say_json
from muster.client.nomad import NomadClient


@api_command("muster acl policy list")
@json_switch
def command(client: NomadClient, as_json: bool) -> None:
    """A token that is not a management token sees only its own."""
    policies = client.get("acl", "policies") or []
    if as_json:
        say_json(policies)
    else:
        listed = ({key: each.get(key) for key in ("Name", "Description")} for each in policies)
        say(records(listed, "No policies found"))
