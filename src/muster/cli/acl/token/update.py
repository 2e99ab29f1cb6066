"""Change a token's name, type, policies or roles."""

from muster.cli.acl.token.display import role_links, say_token, token_options
from muster.cli.api_command import api_command
from muster.cli.command import argument, not_empty
from muster.client.nomad import NomadClient


@api_command("muster acl token update -policy readers 8539d353-6b01-647e-5824-8f96f73d34cd")
@token_options
@argument("accessor", "ACCESSOR", type=not_empty)
def command(
    client: NomadClient,
    name: str | None,
    kind: str | None,
    policies: tuple[str, ...],
    role_ids: tuple[str, ...],
    role_names: tuple[str, ...],
    as_json: bool,
    accessor: str,
) -> None:
    """Policies that are given replace all that it had, and so do roles. Its secret and expiry stay."""
    token = client.get("acl", "token", accessor)
    changes = {"Name": name, "Type": kind, "Policies": policies, "Roles": role_links(role_ids, role_names)}
    token |= {key: value for key, value in changes.items() if value}
    say_token(client.put("acl", "token", accessor, body=token), as_json)
