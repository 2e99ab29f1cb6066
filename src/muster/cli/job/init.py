"""Write an example job file."""

import re
import shlex
from pathlib import Path

from muster.cli.command import argument, local_command, switch
from muster.cli.errors import CommandError
from muster.cli.output import say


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
    try:
        with Path(path).open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise CommandError(f'"{path}" already exists; give another name') from None
    except OSError as error:
        raise CommandError(f"cannot write {path}: {error.strerror}") from None
    say(f"Example job file written to {path}\nRun it with: muster job run {shlex.quote(path)}")
