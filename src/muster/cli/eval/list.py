"""List evaluations."""

from typing import Any

from muster.cli import rows
from muster.cli.api_command import api_command
from muster.cli.command import json_switch, option, verbose_switch
from muster.cli.output import records, say, say_json
from muster.cli.paging import paging_options, read_page
from muster.client.nomad import NomadClient


@api_command("muster eval list -job example -status blocked")
@option("-job", "ID", "Only those of this job.")
@option(
    "-status",
    "STATUS",
    "Only those that are pending, blocked, complete, failed or canceled.",
    completes="pending|blocked|complete|failed|canceled",
)
@json_switch
@verbose_switch
@paging_options
def command(client: NomadClient, as_json: bool, verbose: bool, **query: Any) -> None:
    evaluations = rows.newest_first(read_page(client, "evaluations", **query))
    if as_json:
        say_json(evaluations)
    else:
        say(records((rows.evaluation(each, verbose) for each in evaluations), "No evals found"))
