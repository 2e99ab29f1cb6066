"""Delete a namespace that has no live jobs."""

from muster.cli.api_command import api_command
from muster.cli.command import argument
from muster.cli.output import say
from muster.client.nomad import NomadClient


@api_command("muster namespace delete staging")
@argument("name", "NAMESPACE")
def command(client: NomadClient, name: str) -> None:
    client.delete("namespace", name)
    say(f'Successfully deleted namespace "{name}"!')
