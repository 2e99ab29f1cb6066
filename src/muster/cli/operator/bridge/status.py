"""Show whether Muster and the real Consul list each other's instances. Exits with 2 if not."""

from muster.cli.api_command import api_command
from muster.cli.command import json_switch
from muster.cli.formats import span, timestamp
from muster.cli.output import fields, one_line, records, say, say_json, say_section
from muster.client.nomad import NomadClient
from muster.text.counting import counted


@api_command("muster operator bridge status")
@json_switch
def command(client: NomadClient, as_json: bool) -> int:
    status = client.get("muster", "bridge")
    code = 2 if status["Enabled"] and not status["Current"] else 0
    if as_json:
        say_json(status)
        return code
    described = {"Cluster": status["ClusterID"]}
    if not status["Enabled"]:
        say(fields(described | {"Consul": "none: the leader's config has no consul { bridge } block"}))
        return code
    out, mirror = status["Publishing"], status["Mirror"]
    state = "current" if out["Enabled"] else "off, and all is withdrawn"
    if out["Lag"]:
        cause = out["Trouble"] or counted(out["Differences"], "known difference")
        state = f"behind for {span(out['Lag'])}: {cause}"
    described |= {
        "Consul": status["Address"],
        "Publishing": state,
        "To Publish": f"{counted(out['Instances'], 'instance')} on {counted(out['Nodes'], 'node')}",
        "Writes": f"{out['Writes']:,} made and {out['FailedWrites']:,} failed under this leader",
        "Reading": mirror["Trouble"] or ("current" if mirror["ConfirmTime"] else "not yet"),
        "Last Read": timestamp(mirror["ConfirmTime"]),
        "Read": f"{counted(mirror['Instances'], 'instance')} on {counted(mirror['Nodes'], 'node')}",
    }
    if mirror["Held"]:
        described["Kept"] = f"{counted(mirror['Held'], 'record')} that Consul has lacked since it was reset"
    say(fields(described))
    if out["Problems"]:
        say_section("Problems", records(out["Problems"]))
    if more := out["ProblemCount"] - len(out["Problems"]):
        say(f"\nNot shown: {counted(more, 'problem')}")
    if mirror["Skipped"]:
        say_section("Not Read", "\n".join(map(one_line, mirror["Skipped"])))
    return code
