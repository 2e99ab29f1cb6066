"""Delete a variable for good."""

from muster.cli.api_command import api_command
from muster.cli.command import COUNT, argument, option
from muster.cli.output import say
from muster.cli.var.store import explaining_conflicts, variable_route
from muster.client.nomad import NomadClient


@api_command("muster var purge nomad/jobs/web")
@option("-check-index", "N", "Only if the variable's modify index is N.", type=COUNT)
@argument("path", "PATH", completes="VARIABLE")
def command(client: NomadClient, check_index: int | None, path: str) -> None:
    with explaining_conflicts(check_index, "leave -check-index out"):
        client.delete(*variable_route(client, path), cas=check_index)
    say(f'Successfully purged variable "{path}"!')
