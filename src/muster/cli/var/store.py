"""Where a variable is, and what to say when a write finds it changed."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager

from muster.cli.errors import CommandError
from muster.cli.formats import timestamp
from muster.client.errors import RefusedError
from muster.client.nomad import NomadClient


def variable_route(client: NomadClient, path: str) -> list[str]:
    """The path is not quoted in the error: where it was forgotten, an item has taken its place."""
    if client.settings.namespace == "*":
        raise CommandError("a variable is in one namespace; name it instead of *")
    if not re.fullmatch(r"[A-Za-z0-9_~/-]+", path := path.strip("/ ")):
        raise CommandError("a variable needs a path of ASCII letters, digits, -, _, ~ and /")
    return ["var", *path.split("/")]


@contextmanager
def explaining_conflicts(check_index: int | None, override: str) -> Iterator[None]:
    """The refusal holds the variable with its items, so its text must not be shown."""
    try:
        yield
    except RefusedError as error:
        if error.status != 409 or not error.content.lstrip().startswith(b"{"):
            raise
        raise CommandError(_conflict(error.content, check_index, override)) from None


def _conflict(content: bytes, check_index: int | None, override: str) -> str:
    current = json.loads(content)
    index = current.get("ModifyIndex") or 0
    if current.get("Lock") or check_index in (None, index):
        return "the variable is locked; it can be changed once its holder lets go"
    changed = f", last changed at {timestamp(current['ModifyTime'])}" if current.get("ModifyTime") else ""
    found = f"has index {index}{changed}" if index else "does not exist"
    expected = f"index {check_index}" if check_index else "none"
    return (
        f"Check-and-Set conflict: the variable {found}, and you expected {expected}.\n"
        f"To go on anyway, give -check-index={index}, or {override}."
    )
