"""Show a variable, or one item of it."""

from muster.cli.api_command import api_command
from muster.cli.command import argument, option
from muster.cli.errors import NotFoundError
from muster.cli.output import copy_bytes
from muster.cli.var.display import out_option, say_variable
from muster.cli.var.store import variable_route
from muster.client.nomad import NomadClient
from muster.text.suggest import did_you_mean


@api_command("muster var get nomad/jobs/web\nmuster var get -item password nomad/jobs/web")
@option("-item", "KEY", "Print only this item's value, byte for byte and with no line feed after it.")
@out_option("hcl", "json", "none", "table", on_terminal="table")
@argument("path", "PATH", completes="VARIABLE")
def command(client: NomadClient, item: str | None, out: str, path: str) -> None:
    """What it prints as HCL or JSON can be edited and given to "var put"."""
    variable = client.get(*variable_route(client, path))
    items = variable.get("Items") or {}
    if item is None:
        say_variable(variable, out)
    elif item in items:
        copy_bytes([items[item].encode()])
    else:
        raise NotFoundError(f'variable "{variable["Path"]}" has no item "{item}".{did_you_mean(item, items)}')
