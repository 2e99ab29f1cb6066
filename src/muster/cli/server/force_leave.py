"""Forget a server that has failed."""

from muster.cli.api_command import api_command
from muster.cli.command import argument, switch
from muster.cli.output import one_line, say
from muster.client.nomad import NomadClient


@api_command("muster server force-leave alpha.global")
@switch("-prune", "Have Nomad forget it at once. Muster always does.")
@argument("name", "SERVER")
def command(client: NomadClient, prune: bool, name: str) -> None:
    """SERVER is a name from "server members". If its agent starts again, it is a member again."""
    client.put("agent", "force-leave", node=name, prune="1" if prune else None)
    say(one_line(f'Server "{name}" has left'))
