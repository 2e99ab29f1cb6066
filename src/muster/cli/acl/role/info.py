"""Show a role."""

from muster.cli.acl.role.display import say_role
from muster.cli.api_command import api_command
from muster.cli.command import argument, json_switch, not_empty, switch
from muster.client.nomad import NomadClient


@api_command("muster acl role info -by-name developer")
@switch("-by-name", "ROLE is its name, not its id.")
@json_switch
@argument("role", "ROLE", type=not_empty)
def command(client: NomadClient, by_name: bool, as_json: bool, role: str) -> None:
    say_role(client.get("acl", "role", *(["name"] if by_name else []), role), as_json)
