"""Show what running a job would change, and change nothing."""

from typing import Any

from muster.cli.api_command import api_command
from muster.cli.command import switch
from muster.cli.diff import say_diff
from muster.cli.job.dry_run import say_dry_run
from muster.cli.job_source import job_file_options, load_job
from muster.cli.output import say, warn
from muster.cli.shell_words import shell_word
from muster.client.nomad import NomadClient

_EXIT_ERROR = 255
_CREATING_OR_DESTROYING = ("Place", "Stop", "Migrate", "DestructiveUpdate", "Canary")


@api_command("muster job plan -var count=3 web.nomad.hcl", error_code=_EXIT_ERROR)
@switch("-diff", "Show the difference from the job that is there (the default).", default=True)
@switch("-policy-override", "Override soft policies, on servers that have them.")
@switch("-verbose", "Also show the contents of what is added or deleted.")
@job_file_options
def command(client: NomadClient, diff: bool, policy_override: bool, verbose: bool, **job_file: Any) -> int:
    """PATH is an HCL or JSON file, or - for standard input.

    Exits with 0 when the job is unchanged or no allocation would be created or destroyed, else with 1,
    and with 255 on an error.
    """
    source = load_job(**job_file)
    request = {"Job": source.job, "Diff": diff, "PolicyOverride": policy_override}
    with source.locating_problems():
        plan = source.scope(client).put("job", source.id, "plan", body=request)
    if diff and plan.get("Diff"):
        say_diff(plan["Diff"], verbose)
        say()
    say_dry_run(plan, verbose)
    if plan.get("Warnings"):
        warn(plan["Warnings"].strip())
    index = plan["JobModifyIndex"]
    say(f"\nJob Modify Index: {index}")
    say("To run this plan only if nobody has changed the job in the meantime:\n")
    say(_run_command(client, index, job_file))
    if (plan.get("Diff") or {}).get("Type") == "None":
        return 0
    updates = (plan.get("Annotations") or {}).get("DesiredTGUpdates") or {}
    return int(any(group.get(kind) for group in updates.values() for kind in _CREATING_OR_DESTROYING))


def _run_command(client: NomadClient, index: int, job_file: dict[str, Any]) -> str:
    words = ["muster", "job", "run", "-check-index", str(index)]
    if client.settings.namespace:
        words.append(f"-namespace={client.settings.namespace}")
    if client.settings.region:
        words.append(f"-region={client.settings.region}")
    if not job_file["strict"]:
        words.append("-hcl2-strict=false")
    words += [f"-var={pair}" for pair in job_file["variables"]]
    words += [f"-var-file={path}" for path in job_file["variable_files"]]
    return " ".join(map(shell_word, [*words, job_file["path"]]))
