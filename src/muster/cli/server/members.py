"""List the servers, and show which one leads."""

from muster.cli.api_command import api_command
from muster.cli.command import json_switch, switch
from muster.cli.errors import CommandError
from muster.cli.output import records, say, say_json
from muster.client.errors import ClientError
from muster.client.http import Json
from muster.client.nomad import NomadClient
from muster.text.address import join_address


@api_command("muster server members")
@json_switch
@switch("-verbose", "Show each server's tags.")
def command(client: NomadClient, as_json: bool, verbose: bool) -> None:
    """Without a leader it still lists them, and then exits with 1."""
    members = sorted(client.get("agent", "members")["Members"], key=lambda each: each["Name"])
    regions = sorted({each["Tags"]["region"] for each in members if each["Status"] == "alive"})
    leaders, troubles = set(), []
    for region in regions:
        try:
            if leader := client.scoped(None, region).get("status", "leader", stale="true"):
                leaders.add((region, leader))
            else:
                troubles.append(f'region "{region}" has no leader')
        except ClientError as error:
            troubles.append(f'cannot tell who leads region "{region}": {error}')
    marked = [(each, (each["Tags"]["region"], _rpc_address(each)) in leaders) for each in members]
    if as_json:
        say_json([each | {"Tags": each["Tags"] | {"Leader": str(leads).lower()}} for each, leads in marked])
    else:
        say(records(_row(each, leads, verbose) for each, leads in marked))
    if troubles:
        raise CommandError("; ".join(troubles))


def _rpc_address(member: Json) -> str:
    """A failed server may have handed its address on, and does not lead for that."""
    tags = member["Tags"]
    return join_address(tags["rpc_addr"], int(tags["port"] or 0)) if member["Status"] == "alive" else ""


def _row(member: Json, leads: bool, verbose: bool) -> dict[str, object]:
    tags = member["Tags"]
    row = {
        "Name": member["Name"],
        "Address": member["Addr"],
        "Port": member["Port"],
        "Status": member["Status"],
        "Leader": leads,
        "Build": tags.get("build"),
        "Datacenter": tags.get("dc"),
        "Region": tags["region"],
    }
    return row | ({"Tags": ",".join(f"{key}={tags[key]}" for key in sorted(tags))} if verbose else {})
