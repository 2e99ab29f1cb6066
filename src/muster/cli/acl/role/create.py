"""Create a role."""

import click

from muster.cli.acl.role.display import role_options, say_role
from muster.cli.api_command import api_command
from muster.client.nomad import NomadClient


@api_command("muster acl role create -name developer -policy readers -policy deployers")
@role_options
def command(
    client: NomadClient, name: str | None, description: str | None, policies: tuple[str, ...], as_json: bool
) -> None:
    if not (name and policies):
        raise click.UsageError("a role needs -name and at least one -policy.")
    links = [{"Name": each} for each in dict.fromkeys(policies)]
    role = {"Name": name, "Description": description or "", "Policies": links}
    say_role(client.put("acl", "role", body=role), as_json)
