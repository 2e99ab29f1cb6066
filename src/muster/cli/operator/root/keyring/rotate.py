"""Make a new key for variables and workload identities."""

import time

import click

from muster.cli.api_command import api_command
from muster.cli.command import option, positive_duration, switch, verbose_switch
from muster.cli.operator.root.keyring.list import key_row
from muster.cli.output import records, say
from muster.client.nomad import NomadClient
from muster.text.duration import parse_duration


@api_command(
    "muster operator root keyring rotate -prepublish 1h\nmuster operator root keyring rotate -now -full"
)
@switch("-now", "Use it at once, as after a leak.")
@option(
    "-prepublish",
    "DURATION",
    "Publish it now and use it after this long, so that those who verify identities learn it first.",
    type=positive_duration,
)
@switch("-full", "Also encrypt every variable anew, in the background.")
@switch("-lost-root-key", "With -now: the former root key is gone for good, and its variables with it.")
@verbose_switch
def command(
    client: NomadClient, now: bool, prepublish: str | None, full: bool, lost_root_key: bool, verbose: bool
) -> None:
    if now == bool(prepublish):
        raise click.UsageError("give either -now or -prepublish.")
    publish_time = time.time_ns() + parse_duration(prepublish) if prepublish else None
    answer = client.put(
        "operator", "keyring", "rotate", full=full, publish_time=publish_time, lost_root_key=lost_root_key
    )
    say(records([key_row(answer["Key"], verbose)]))
