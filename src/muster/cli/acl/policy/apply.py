"""Create or replace a policy."""

import click

from muster.cli.api_command import api_command
from muster.cli.command import argument, not_empty, option, was_typed
from muster.cli.errors import CommandError
from muster.cli.local_files import display_name, read_text
from muster.cli.output import one_line, say
from muster.client.errors import RefusedError
from muster.client.nomad import NomadClient

MAX_POLICY_FILE_BYTES = 1024 * 1024


@api_command(
    "muster acl policy apply readers readers.hcl\n"
    "muster acl policy apply -namespace default -job web web-secrets secrets.hcl"
)
@option("-description", "TEXT", "What the policy is for.", default="")
@option("-job", "JOB", "With -namespace, give the policy to this job's tasks.", default="")
@option("-group", "NAME", "With -job, only to the tasks of this group.", default="")
@option("-task", "NAME", "With -group, only to this task.", default="")
@argument("name", "NAME", type=not_empty, completes="POLICY")
@argument("path", "PATH", type=str)
def command(
    client: NomadClient, description: str, job: str, group: str, task: str, name: str, path: str
) -> None:
    """PATH is an HCL or JSON file, or - for standard input.

    -namespace alone gives the policy to every task in that namespace. NOMAD_NAMESPACE never does.
    """
    namespace = client.settings.namespace if was_typed("namespace") else ""
    for narrow, wide, needs in (
        (job, namespace, "-job needs -namespace."),
        (group, job, "-group needs -job."),
        (task, group, "-task needs -group."),
    ):
        if narrow and not wide:
            raise click.UsageError(needs)
    rules = read_text(path, MAX_POLICY_FILE_BYTES)
    workload = {"Namespace": namespace, "JobID": job, "Group": group, "Task": task} if namespace else None
    policy = {"Name": name, "Description": description, "Rules": rules, "JobACL": workload}
    try:
        client.put("acl", "policy", name, body=policy)
    except RefusedError as error:
        if error.status == 400 or "parse" in str(error):  # Nomad answers bad rules with a 500.
            _blame_file(rules, display_name(path))
        raise
    say(one_line(f'Successfully wrote "{name}" ACL policy!'))


def _blame_file(rules: str, name: str) -> None:
    """Only after a refusal, since the server may know rules that this version does not."""
    from muster.acl.rule_text import parse_rules
    from muster.hcl.errors import HclError

    try:
        parse_rules(rules, name)
    except HclError as error:
        raise CommandError(str(error)) from None
