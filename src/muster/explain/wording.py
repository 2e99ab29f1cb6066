"""Times, and commands that can be pasted into a shell."""

import shlex
from datetime import UTC, datetime

from muster.model.allocation import Allocation
from muster.text.duration import SECOND

LATEST_TIME = 2**63 - 1


def clock_time(nanoseconds: int) -> str:
    """Never "in 5 s": an explanation changes only when the state does."""
    seconds = min(max(nanoseconds, 0), LATEST_TIME) // SECOND
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d %H:%M:%S UTC")


def command(words: str, *arguments: str, namespace: str = "default") -> str:
    """Empty if an argument has a character that a terminal would act on, or that cannot be shown."""
    flags = [] if namespace == "default" else [f"-namespace={namespace}"]
    if any(each.startswith("-") for each in arguments):
        flags.append("--")
    line = f"muster {words} {shlex.join([*flags, *arguments])}".rstrip()
    return line if line.isprintable() else ""


def allocation_command(words: str, allocation: Allocation, *arguments: str) -> str:
    return command(words, allocation.key[:8], *arguments, namespace=allocation.assignment.namespace)


def node_command(node_id: str) -> str:
    return command("node status", node_id[:8])
