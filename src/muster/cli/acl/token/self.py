"""Show the token in use."""

from muster.cli.acl.token.display import say_token
from muster.cli.api_command import api_command
from muster.cli.command import json_switch
from muster.cli.errors import CommandError
from muster.client.nomad import NomadClient


@api_command("muster acl token self")
@json_switch
def command(client: NomadClient, as_json: bool) -> None:
    if not client.settings.token.strip():
        raise CommandError("no token is in use; give one with NOMAD_TOKEN or -token")
    say_token(client.get("acl", "token", "self"), as_json)
