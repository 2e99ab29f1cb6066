"""Revoke a token."""

from muster.cli.api_command import api_command
from muster.cli.command import argument, not_empty
from muster.cli.output import one_line, say
from muster.client.nomad import NomadClient


@api_command("muster acl token delete 8539d353-6b01-647e-5824-8f96f73d34cd")
@argument("accessor", "ACCESSOR", type=not_empty)
def command(client: NomadClient, accessor: str) -> None:
    """The jobs and services that it made stay as they are."""
    client.delete("acl", "token", accessor)
    say(one_line(f"Token {accessor} successfully deleted"))
