"""List namespaces."""

from muster.cli.api_command import api_command
from muster.cli.command import json_switch
from muster.cli.output import records, say, say_json
from muster.client.nomad import NomadClient


@api_command("muster namespace list")
@json_switch
def command(client: NomadClient, as_json: bool) -> None:
    namespaces = sorted(client.get("namespaces") or (), key=lambda namespace: namespace["Name"])
    if as_json:
        say_json(namespaces)
    else:
        listed = ({"Name": each["Name"], "Description": each.get("Description")} for each in namespaces)
        say(records(listed, "No namespaces found"))
