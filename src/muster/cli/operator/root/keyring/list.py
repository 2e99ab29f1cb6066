"""List the cluster's keys, without their secret parts."""

from muster.cli.api_command import api_command
from muster.cli.command import json_switch, verbose_switch
from muster.cli.formats import short_id, timestamp
from muster.cli.output import records, say, say_json
from muster.client.http import Json
from muster.client.nomad import NomadClient


@api_command("muster operator root keyring list")
@json_switch
@verbose_switch
def command(client: NomadClient, as_json: bool, verbose: bool) -> None:
    keys = client.get("operator", "keyring", "keys") or []
    if as_json:
        say_json(keys)
    else:
        say(records((key_row(key, verbose) for key in keys), "No keys found"))


def key_row(key: Json, verbose: bool) -> dict[str, object]:
    return {
        "Key": short_id(key["KeyID"], verbose),
        "State": key["State"],
        "Create Time": timestamp(key.get("CreateTime")),
        "Publish Time": timestamp(key["PublishTime"]) if key.get("PublishTime") else None,
    }
