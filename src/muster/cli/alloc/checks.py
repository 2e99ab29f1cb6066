"""Show the latest result of each of an allocation's checks."""

from muster.cli.api_command import api_command
from muster.cli.command import argument, json_switch, verbose_switch
from muster.cli.formats import timestamp
from muster.cli.lookup import find_allocation
from muster.cli.output import fields, say, say_json
from muster.client.http import Json
from muster.client.nomad import NomadClient
from muster.text.counting import counted
from muster.text.duration import SECOND


@api_command("muster alloc checks 5d3f")
@json_switch
@verbose_switch
@argument("prefix", "ALLOCATION")
def command(client: NomadClient, as_json: bool, verbose: bool, prefix: str) -> None:
    client, allocation = find_allocation(client, prefix)
    results = client.get("client", "allocation", allocation["ID"], "checks") or {}
    if as_json:
        say_json(results)
        return
    say(f"Status of {counted(len(results), 'check')}" + (f" of {allocation['ID']}" if verbose else ""))
    for check in in_order(results):
        first_line, *more_lines = (check.get("Output") or "").strip().split("\n")
        described = {
            "ID": check["ID"],
            "Name": check["Check"],
            "Group": check.get("Group"),
            "Task": check.get("Task") or "(group)",
            "Service": check["Service"],
            "Status": check["Status"],
            **({"StatusCode": check["StatusCode"]} if check.get("StatusCode") else {}),
            "Mode": check.get("Mode"),
            "Timestamp": timestamp((check.get("Timestamp") or 0) * SECOND),
            "Output": first_line.rstrip(),
        }
        say("\n".join(["", fields(described), *(f"  | {line.rstrip()}" for line in more_lines)]))


def in_order(results: Json) -> list[Json]:
    return sorted(results.values(), key=lambda check: (check["Service"], check["Check"], check["ID"]))
