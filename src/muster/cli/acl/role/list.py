"""List roles."""

from muster.cli.acl.role.display import role_row
from muster.cli.api_command import api_command
from muster.cli.command import json_switch
from muster.cli.output import records, say, say_json
from muster.client.nomad import NomadClient


@api_command("muster acl role list")
@json_switch
def command(client: NomadClient, as_json: bool) -> None:
    roles = client.get("acl", "roles") or []
    if as_json:
        say_json(roles)
    else:
        say(records(map(role_row, roles), "No ACL roles found"))
