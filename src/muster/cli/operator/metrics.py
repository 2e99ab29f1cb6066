"""Show an agent's metrics."""

import json

import click

from muster.cli.api_command import api_command
from muster.cli.command import json_switch, option, switch
from muster.cli.output import say, say_json
from muster.client.nomad import NomadClient


@api_command("muster operator metrics -format prometheus")
@option(
    "-format",
    "FORMAT",
    "json (the default) or prometheus.",
    "form",
    type=click.Choice(["json", "prometheus"]),
)
@switch("-pretty", "Indent the JSON.")
@json_switch
def command(client: NomadClient, form: str | None, pretty: bool, as_json: bool) -> None:
    if form == "prometheus":
        if pretty or as_json:
            raise click.UsageError("-pretty and -json do not go with -format prometheus")
        body, _ = client.fetch("GET", ["metrics"], {"format": form})
        say(body.decode().removesuffix("\n"))
    elif pretty or as_json:
        say_json(client.get("metrics"))
    else:
        say(json.dumps(client.get("metrics"), separators=(",", ":")))
