"""Show what confirming a restore would stop, start and update."""

from muster.cli.api_command import api_command
from muster.cli.command import json_switch
from muster.cli.operator.snapshot.display import REVIEW, say_next_steps, say_review
from muster.cli.output import say_json
from muster.client.nomad import NomadClient


@api_command("muster operator snapshot review")
@json_switch
def command(client: NomadClient, as_json: bool) -> None:
    review = client.get(*REVIEW)
    if as_json:
        say_json(review)
    else:
        say_review(review)
        say_next_steps(review)
