"""Write an example job file."""

import re
from pathlib import Path

from muster.cli.command import argument, local_command, switch
from muster.cli.local_files import write_new
from muster.cli.output import say
from muster.cli.shell_words import shell_word


@local_command("muster job init\nmuster job run example.nomad.hcl")
@switch("-short", "Leave out the comments.")
@argument("path", "[PATH]", type=str, default="example.nomad.hcl")
def command(short: bool, path: str) -> None:
    """PATH is example.nomad.hcl unless given, or - for standard output. No file is ever overwritten."""
    text = Path(__file__).with_name("example.nomad.hcl").read_text(encoding="utf-8")
    if short:
        text = re.sub(r"^ *#.*\n| +#.*", "", text, flags=re.MULTILINE)
    if path == "-":
        say(text.rstrip())
        return
    write_new(path, text)
    say(f"Example job file written to {path}\nRun it with: muster job run {shell_word(path)}")
