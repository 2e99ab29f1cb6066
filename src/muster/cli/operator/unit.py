"""Print a systemd unit under which tasks outlive the agent."""

import re
import sys
from pathlib import Path

from muster.cli.command import local_command, option
from muster.cli.errors import CommandError
from muster.cli.output import say

_UNIT = Path(__file__).with_name("muster.service")


@local_command("muster operator unit -config /etc/muster.d > /etc/systemd/system/muster.service")
@option(
    "-config",
    "PATH",
    "The agent's config file or folder, /etc/muster.d by default. May be repeated.",
    "paths",
    multiple=True,
    type=str,
)
def command(paths: tuple[str, ...]) -> None:
    """It starts the Muster that prints it."""
    # systemd expands variables in the arguments, and not in the program's path.
    words = [_quoted(sys.executable), "-P -m muster agent"]
    for path in paths or ["/etc/muster.d"]:
        words += ["-config", _quoted(str(Path(path).absolute())).replace("$", "$$")]
    start = f"ExecStart={' '.join(words)}"
    say(re.sub(r"(?m)^ExecStart=.*", lambda _: start, _UNIT.read_text(encoding="utf-8")).rstrip())


def _quoted(path: str) -> str:
    if not path.isprintable():
        raise CommandError(
            f"a unit cannot name the path {path!r}, which has a character that is not printable"
        )
    escaped = path.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%")
    return escaped if re.fullmatch(r"[\w/.+-]+", path) else f'"{escaped}"'
