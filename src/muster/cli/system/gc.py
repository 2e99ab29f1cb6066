"""Forget finished jobs, evaluations and allocations now."""

from muster.cli.api_command import api_command
from muster.client.nomad import NomadClient


@api_command("muster system gc")
def command(client: NomadClient) -> None:
    client.put("system", "gc")
