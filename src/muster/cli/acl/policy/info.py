"""Show a policy and its rules."""

from muster.cli.api_command import api_command
from muster.cli.command import argument, json_switch, not_empty
from muster.cli.output import fields, say, say_json, say_section
from muster.client.nomad import NomadClient


@api_command("muster acl policy info readers")
@json_switch
@argument("name", "NAME", type=not_empty, completes="POLICY")
def command(client: NomadClient, as_json: bool, name: str) -> None:
    policy = client.get("acl", "policy", name)
    if as_json:
        say_json(policy)
        return
    say(fields({key: policy.get(key) for key in ("Name", "Description", "CreateIndex", "ModifyIndex")}))
    if workload := policy.get("JobACL"):
        parts = {key: workload.get(key) for key in ("Namespace", "JobID", "Group", "Task")}
        say_section("Associated Workload", fields(parts))
    say_section("Rules", f"\n{policy['Rules']}")
