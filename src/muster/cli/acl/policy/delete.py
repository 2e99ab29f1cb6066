"""Delete a policy."""

from muster.cli.api_command import api_command
from muster.cli.command import argument, not_empty
from muster.cli.output import one_line, say
from muster.client.nomad import NomadClient


@api_command("muster acl policy delete readers")
@argument("name", "NAME", type=not_empty, completes="POLICY")
def command(client: NomadClient, name: str) -> None:
    client.delete("acl", "policy", name)
    say(one_line(f"Successfully deleted {name} policy!"))
