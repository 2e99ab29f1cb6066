"""List tokens."""

from datetime import UTC, datetime

from muster.cli.api_command import api_command
from muster.cli.command import json_switch
from muster.cli.output import records, say, say_json
from muster.client.http import Json
from muster.client.nomad import NomadClient


@api_command("muster acl token list")
@json_switch
def command(client: NomadClient, as_json: bool) -> None:
    tokens = client.get("acl", "tokens") or []
    if as_json:
        say_json(tokens)
    else:
        say(records(map(_row, tokens), "No tokens found"))


def _row(token: Json) -> dict[str, object]:
    end = token.get("ExpirationTime")
    return {
        "Name": token.get("Name"),
        "Type": token["Type"],
        "Global": bool(token.get("Global")),
        "Accessor ID": token["AccessorID"],
        "Expired": bool(end) and datetime.fromisoformat(end) <= datetime.now(UTC),
    }
