"""List jobs, or show one with its allocations."""

from muster.cli import rows
from muster.cli.api_command import api_command
from muster.cli.command import argument, json_switch, switch, verbose_switch
from muster.cli.formats import timestamp
from muster.cli.lookup import find_job
from muster.cli.output import fields, records, say, say_json, say_section
from muster.cli.placement import explain_failures
from muster.client.http import Json
from muster.client.nomad import NomadClient

_SUMMARY_COLUMNS = ("Queued", "Starting", "Running", "Failed", "Complete", "Lost", "Unknown")


@api_command("muster job status\nmuster job status example")
@switch("-all-allocs", "Include allocations of an earlier job with the same id.")
@switch("-evals", "Show the job's evaluations.")
@switch("-short", "Show only the job itself.")
@json_switch
@verbose_switch
@argument("prefix", "[JOB]")
def command(
    client: NomadClient,
    prefix: str | None,
    all_allocs: bool = False,
    evals: bool = False,
    short: bool = False,
    as_json: bool = False,
    verbose: bool = False,
) -> None:
    jobs = (client.get("jobs") or []) if prefix is None else [find_job(client, prefix)]
    if as_json:
        say_json([_details(client, job, all_allocs, with_deployment=True) for job in jobs])
    elif prefix is None:
        with_namespace = client.settings.namespace == "*"
        say(records((rows.job(job, with_namespace) for job in jobs), "No running jobs"))
    else:
        job = client.scoped(jobs[0]["Namespace"]).get("job", jobs[0]["ID"])
        say(_describe(job))
        if not short:
            _say_details(job, _details(client, job, all_allocs), evals or verbose, verbose)


def _details(client: NomadClient, job: Json, all_allocs: bool, with_deployment: bool = False) -> Json:
    client = client.scoped(job["Namespace"])
    return {
        "Summary": job.get("JobSummary") or client.get("job", job["ID"], "summary"),
        "Allocations": client.get("job", job["ID"], "allocations", all=all_allocs) or [],
        "Evaluations": client.get("job", job["ID"], "evaluations") or [],
        "LatestDeployment": client.get("job", job["ID"], "deployment") if with_deployment else None,
    }


def _describe(job: Json) -> str:
    return fields(
        {
            "ID": job["ID"],
            "Name": job["Name"],
            "Submit Date": timestamp(job.get("SubmitTime")),
            "Type": job["Type"],
            "Priority": job["Priority"],
            "Datacenters": ",".join(job.get("Datacenters") or ()),
            "Namespace": job["Namespace"],
            "Node Pool": job.get("NodePool"),
            "Status": rows.job_status(job),
            "Version": job["Version"],
            "Periodic": bool(job.get("Periodic")),
            "Parameterized": bool(job.get("ParameterizedJob")),
        }
    )


def _say_details(job: Json, details: Json, with_evaluations: bool, verbose: bool) -> None:
    if verbose and job.get("Meta"):
        say_section("Meta", fields(dict(sorted(job["Meta"].items()))))
    groups = sorted((details["Summary"].get("Summary") or {}).items())
    say_section(
        "Summary",
        records(
            {"Task Group": group, **{column: counts.get(column, 0) for column in _SUMMARY_COLUMNS}}
            for group, counts in groups
        ),
    )
    evaluations = rows.newest_first(details["Evaluations"])
    if with_evaluations:
        say_section("Evaluations", records(rows.evaluation(each, verbose) for each in evaluations))
    # An old failure matters only while an evaluation still waits for room.
    if any(each["Status"] == "blocked" for each in evaluations) and not job.get("Stop"):
        failures = next(filter(None, (each.get("FailedTGAllocs") for each in evaluations)), None)
        if failures:
            say_section("Placement Failure", explain_failures(failures))
    allocations = rows.allocations(details["Allocations"], verbose)
    say_section("Allocations", records(allocations, "No allocations placed"))
