"""Run a job, or update one that exists."""

from typing import Any

from muster.cli.api_command import api_command
from muster.cli.command import COUNT, detach_switch, option, switch, verbose_switch
from muster.cli.job_source import job_file_options, load_job
from muster.cli.monitor import follow_evaluation
from muster.cli.output import say, say_json, warn
from muster.client.nomad import NomadClient


@api_command("muster job run -var count=3 web.nomad.hcl")
@detach_switch
@option("-check-index", "N", "Only if the job's modify index is N, as plan shows it.", type=COUNT)
@option("-eval-priority", "N", "The evaluation's priority, instead of the job's.", type=COUNT, default=0)
@switch("-output", "Print the job as JSON and contact no agent.")
@switch("-policy-override", "Override soft policies, on servers that have them.")
@switch("-preserve-counts", "Keep the counts of the groups that exist.")
@switch("-preserve-resources", "Keep the resources of the tasks that exist.")
@verbose_switch
@job_file_options
def command(
    client: NomadClient,
    detach: bool,
    check_index: int | None,
    eval_priority: int,
    output: bool,
    policy_override: bool,
    preserve_counts: bool,
    preserve_resources: bool,
    verbose: bool,
    **job_file: Any,
) -> int:
    """PATH is an HCL or JSON file, or - for standard input.

    Exits with 0 when everything is placed, 2 when something cannot be placed, and 1 on any other error.
    """
    source = load_job(**job_file)
    if output:
        say_json({"Job": source.job})
        return 0
    client = source.scope(client)
    request = {
        "Job": source.job,
        "Submission": source.submission,
        "EnforceIndex": check_index is not None,
        "JobModifyIndex": check_index or 0,
        "EvalPriority": eval_priority,
        "PolicyOverride": policy_override,
        "PreserveCounts": preserve_counts,
        "PreserveResources": preserve_resources,
    }
    with source.locating_problems():
        answer = client.put("jobs", body=request)
    if answer.get("Warnings"):
        warn(answer["Warnings"].strip())
    if detach or not answer["EvalID"]:
        say("Job registration successful")
    return follow_evaluation(client, answer["EvalID"], verbose=verbose, detach=detach)
