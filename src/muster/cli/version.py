"""Print Muster's version."""

from muster import __version__
from muster.cli.command import json_switch, local_command
from muster.cli.output import say, say_json


@local_command("muster version")
@json_switch
def command(as_json: bool) -> None:
    if as_json:
        say_json({"Version": __version__})
    else:
        say(f"Muster v{__version__}")
