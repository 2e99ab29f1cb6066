"""Run a job, or update one that exists."""

from typing import Any

from muster.cli.api_command import api_command
from muster.cli.command import COUNT, detach_switch, option, switch, verbose_switch
from muster.cli.formats import job_target
from muster.cli.job.launches import next_launch
from muster.cli.job_source import job_file_options, load_job
from muster.cli.monitor import follow_answer
from muster.cli.output import one_line, say, say_json
from muster.client.errors import RefusedError
from muster.client.http import Json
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

    Follows the job's deployment, and exits with 0 when that succeeds and 1 when it does not. Without a
    deployment, exits with 0 when everything is placed and 2 when something cannot be. Errors exit with 1.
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
    return follow_registration(client, source.id, answer, detach, verbose)


def follow_registration(client: NomadClient, job_id: str, answer: Json, detach: bool, verbose: bool) -> int:
    if detach or not answer["EvalID"]:
        say("Job registration successful")
    if not answer["EvalID"]:
        _say_how_it_launches(client, job_id)
    return follow_answer(client, answer, verbose=verbose, detach=detach)


def _say_how_it_launches(client: NomadClient, job_id: str) -> None:
    try:
        job = client.get("job", job_id)
    except RefusedError:
        return  # A token that may submit jobs need not be allowed to read them.
    if job.get("ParameterizedJob"):
        say(one_line(f"It runs when it is dispatched: muster job dispatch {job_target(job)}"))
    elif launch := next_launch(job):
        say(f"Approximate next launch time: {launch}")
