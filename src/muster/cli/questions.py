"""Asks the user before something that cannot be taken back."""

import sys

from muster.cli.errors import CommandError
from muster.cli.output import complain, one_line


def ask(question: str) -> str | None:
    """The reply, or None if standard input has ended."""
    complain(one_line(question))
    reply = sys.stdin.buffer.readline(100) if sys.stdin else b""
    return reply.decode(errors="replace").strip() if reply else None


def is_yes(reply: str | None) -> bool:
    return (reply or "").lower() in ("y", "yes")


def confirm_prefix(action: str, prefix: str, whole_id: str) -> bool:
    if prefix == whole_id:
        return True
    if (reply := ask(f'{action} "{whole_id}"? [y/N]')) is None:
        raise CommandError(f'"{prefix}" is only a prefix of "{whole_id}"; give the whole id, or add -yes')
    return is_yes(reply)
