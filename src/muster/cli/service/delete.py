"""Delete one instance of a service."""

from muster.cli.api_command import api_command
from muster.cli.command import argument
from muster.cli.output import say
from muster.client.nomad import NomadClient


@api_command("muster service info -verbose web\nmuster service delete web ID")
@argument("name", "SERVICE")
@argument("instance_id", "ID", completes="INSTANCE")
def command(client: NomadClient, name: str, instance_id: str) -> None:
    """Muster refuses this for an instance that an allocation provides: stop the allocation instead."""
    client.delete("service", name, instance_id)
    say("Successfully deleted service registration")
