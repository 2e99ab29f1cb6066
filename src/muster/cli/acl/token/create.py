"""Create a token."""

from muster.cli.acl.token.display import role_links, say_token, token_options
from muster.cli.api_command import api_command
from muster.cli.command import option, positive_duration, switch
from muster.client.nomad import NomadClient


@api_command("muster acl token create -name ci -policy deployers -ttl 8h")
@token_options
@switch("-global", "Mark it as valid in every region.", "is_global")
@option("-ttl", "DURATION", "How long it is valid; by default for ever.", type=positive_duration)
def command(
    client: NomadClient,
    name: str | None,
    kind: str | None,
    policies: tuple[str, ...],
    role_ids: tuple[str, ...],
    role_names: tuple[str, ...],
    as_json: bool,
    is_global: bool,
    ttl: str | None,
) -> None:
    """It is a client token unless -type says otherwise. Keep the secret: Muster cannot look it up later."""
    token = {
        "Name": name or "",
        "Type": kind or "client",
        "Global": is_global,
        "Policies": list(dict.fromkeys(policies)),
        "Roles": role_links(role_ids, role_names),
        **({"ExpirationTTL": ttl} if ttl else {}),
    }
    say_token(client.put("acl", "token", body=token), as_json)
