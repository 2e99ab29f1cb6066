"""Change a role."""

import click

from muster.cli.acl.role.display import policy_names, role_options, say_role
from muster.cli.api_command import api_command
from muster.cli.command import argument, not_empty, switch
from muster.client.nomad import NomadClient


@api_command("muster acl role update -policy auditors 5b1f24f5-7912-4531-d6a6-a0cb3e3f379f")
@role_options
@switch("-no-merge", "Keep nothing of the role but its id.")
@argument("role_id", "ROLE", type=not_empty)
def command(
    client: NomadClient,
    name: str | None,
    description: str | None,
    policies: tuple[str, ...],
    as_json: bool,
    no_merge: bool,
    role_id: str,
) -> None:
    """ROLE is its id. Each -policy is added to those that it has, unless -no-merge is given."""
    if no_merge and not (name and policies):
        raise click.UsageError("-no-merge needs -name and at least one -policy.")
    if not (name or policies or description is not None):
        raise click.UsageError("give at least one of -name, -description and -policy.")
    current = client.get("acl", "role", role_id)
    kept = {} if no_merge else current
    role = {
        "ID": current["ID"],
        "Name": name or kept["Name"],
        "Description": kept.get("Description", "") if description is None else description,
        "Policies": [{"Name": each} for each in dict.fromkeys([*policy_names(kept), *policies])],
    }
    say_role(client.put("acl", "role", role_id, body=role), as_json)
