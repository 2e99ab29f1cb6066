"""Show a token."""

from muster.cli.acl.token.display import say_token
from muster.cli.api_command import api_command
from muster.cli.command import argument, json_switch, not_empty
from muster.client.nomad import NomadClient


@api_command("muster acl token info 8539d353-6b01-647e-5824-8f96f73d34cd")
@json_switch
@argument("accessor", "ACCESSOR", type=not_empty)
def command(client: NomadClient, as_json: bool, accessor: str) -> None:
    say_token(client.get("acl", "token", accessor), as_json)
