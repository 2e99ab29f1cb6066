"""Show an evaluation, and why it could not place something."""

from muster.cli import rows
from muster.cli.api_command import api_command
from muster.cli.command import argument, json_switch, switch, verbose_switch
from muster.cli.errors import CommandError
from muster.cli.formats import age, short_id, timestamp
from muster.cli.lookup import find_evaluation
from muster.cli.monitor import follow_evaluation
from muster.cli.output import fields, say, say_json, say_section
from muster.cli.placement import explain_failures
from muster.client.nomad import NomadClient


@api_command("muster eval status 8b1c")
@switch("-monitor", 'Follow it until it is finished, with the exit codes of "job run".')
@json_switch
@verbose_switch
@argument("prefix", "EVALUATION")
def command(
    client: NomadClient, prefix: str, monitor: bool = False, as_json: bool = False, verbose: bool = False
) -> int:
    if monitor and as_json:
        raise CommandError("-monitor and -json cannot be used together")
    entry = find_evaluation(client, prefix)
    client = client.scoped(entry["Namespace"])
    if monitor:
        return follow_evaluation(client, entry["ID"], verbose=verbose)
    evaluation = client.get("evaluation", entry["ID"])
    if as_json:
        say_json(evaluation)
        return 0
    related = {
        "Deployment ID": "DeploymentID",
        "Previous Eval": "PreviousEval",
        "Next Eval": "NextEval",
        "Blocked Eval": "BlockedEval",
    }
    described = {
        **rows.evaluation(evaluation, verbose),
        "Status Description": evaluation.get("StatusDescription") or evaluation["Status"],
        "Type": evaluation.get("Type"),
        "Create Time": age(evaluation.get("CreateTime"), verbose),
        "Modify Time": age(evaluation.get("ModifyTime"), verbose),
        **{
            label: short_id(evaluation[key], verbose) for label, key in related.items() if evaluation.get(key)
        },
    }
    if timestamp(evaluation.get("WaitUntil")) != "N/A":
        described["Wait Until"] = timestamp(evaluation["WaitUntil"])
    say(fields(described))
    if allocations := client.get("evaluation", entry["ID"], "allocations"):
        say_section("Placed Allocations", rows.allocation_table(allocations, verbose))
    if failures := evaluation.get("FailedTGAllocs"):
        say_section("Failed Placements", explain_failures(failures))
    return 0
