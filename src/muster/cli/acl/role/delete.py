"""Delete a role."""

from muster.cli.api_command import api_command
from muster.cli.command import argument, not_empty
from muster.cli.output import one_line, say
from muster.client.nomad import NomadClient


@api_command("muster acl role delete 5b1f24f5-7912-4531-d6a6-a0cb3e3f379f")
@argument("role_id", "ROLE", type=not_empty)
def command(client: NomadClient, role_id: str) -> None:
    """ROLE is its id."""
    client.delete("acl", "role", role_id)
    say(one_line(f"ACL role {role_id} successfully deleted"))
