"""List jobs, or show the job, allocation, deployment, node or evaluation that an id means."""

from importlib import import_module
from typing import Any

from muster.cli.api_command import api_command
from muster.cli.command import argument, json_switch, verbose_switch
from muster.cli.errors import CommandError, NotFoundError
from muster.cli.lookup import find_allocation, find_deployment, find_evaluation, find_job, find_node
from muster.client.errors import DeniedError
from muster.client.nomad import NomadClient

_FINDERS = {
    "job": find_job,
    "alloc": lambda client, prefix: find_allocation(client, prefix)[1],
    "deployment": lambda client, prefix: find_deployment(client, prefix)[1],
    "node": find_node,
    "eval": find_evaluation,
}


@api_command("muster status\nmuster status example\nmuster status 5d3f")
@json_switch
@verbose_switch
@argument("prefix", "[ID]")
def command(client: NomadClient, prefix: str | None, **options: Any) -> int | None:
    group = "job" if prefix is None else _group_of(client, prefix)
    exit_code: int | None = import_module(f"muster.cli.{group}.status").command.callback(
        client, prefix, **options
    )
    return exit_code


def _group_of(client: NomadClient, prefix: str) -> str:
    found, denials = {}, {}
    for group, find in _FINDERS.items():
        try:
            found[group] = find(client, prefix)["ID"]
        except NotFoundError:
            continue
        except DeniedError as error:
            denials[group] = error
        if found.get(group) == prefix:
            return group
    if not found:
        if denial := denials.get("job"):
            raise denial
        hidden = f"; your token may not look for: {', '.join(denials)}" if denials else ""
        raise NotFoundError(f'no job, allocation, deployment, node or evaluation matches "{prefix}"{hidden}')
    if len(found) > 1:
        choices = "".join(f"\n  muster {group} status {identifier}" for group, identifier in found.items())
        raise CommandError(f'"{prefix}" matches several things; choose one:{choices}')
    return next(iter(found))
