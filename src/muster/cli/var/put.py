"""Create or replace a variable."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from muster.cli.api_command import api_command
from muster.cli.command import COUNT, argument, option, switch, was_typed
from muster.cli.errors import CommandError
from muster.cli.local_files import display_name, read_bytes, read_text
from muster.cli.output import complain, one_line, say, warn
from muster.cli.var.display import out_option, say_variable
from muster.cli.var.store import explaining_conflicts, variable_route
from muster.client.nomad import NomadClient

if TYPE_CHECKING:
    from muster.cli.var.specification import Specification

MAX_VARIABLE_FILE_BYTES = 1024 * 1024


@api_command(
    "muster var put nomad/jobs/web user=app password=@password.txt\n"
    "muster var get nomad/jobs/web | muster var put - user=admin"
)
@option("-check-index", "N", "Only if the variable's modify index is N; 0 if there is none.", type=COUNT)
@switch("-force", "Replace the variable, whatever its index is.")
@option(
    "-in",
    "hcl|json",
    "The file's format. It is recognised without this too.",
    "in_format",
    type=click.Choice(["hcl", "json"]),
)
@out_option("hcl", "json", "none", "table", on_terminal="none")
@switch("-verbose", "Say on standard error what is written.")
@argument("words", "[PATH] [@FILE] [KEY=VALUE...]", nargs=-1, type=str, completes="VARIABLE+@FILE @FILE...")
def command(
    client: NomadClient,
    check_index: int | None,
    force: bool,
    in_format: str | None,
    out: str,
    verbose: bool,
    words: tuple[str, ...],
) -> None:
    r"""The items are those of FILE (HCL or JSON, - for standard input) and then of the arguments.

    A VALUE may be @FILE, or - for standard input, and is then taken byte for byte. Write \@ for a leading @.
    An empty VALUE leaves the item out.

    A variable that exists is replaced only with -force, -check-index, or the modify index in FILE.
    """
    from muster.cli.var.specification import Specification

    path, file, pairs = _split(words)
    given = Specification({}) if file is None else _read_specification(file, in_format)
    if not was_typed("namespace"):
        client = client.scoped(given.namespace)
    route = variable_route(client, path or given.path)
    namespace, path = client.settings.namespace or "default", "/".join(route[1:])
    if not (items := _with_pairs(given.items, pairs)):
        raise CommandError("a variable needs at least one item, as KEY=VALUE or in a file")
    if check_index is None:
        # The index of a variable says nothing about a copy of it.
        is_same = given.path.strip("/") in ("", path) and given.namespace in ("", namespace)
        check_index = given.modify_index if is_same else 0
    if verbose:
        complain(one_line(f'Writing {", ".join(sorted(items))} to "{path}" in namespace "{namespace}"'))
    cas = None if force else check_index
    with explaining_conflicts(cas, "-force"):
        written = client.put(*route, body={"Namespace": namespace, "Path": path, "Items": items}, cas=cas)
    verb = "Created" if written["CreateIndex"] == written["ModifyIndex"] else "Updated"
    summary = f'{verb} variable "{path}" with modify index {written["ModifyIndex"]}'
    if out == "none":
        say(summary)
    elif verbose:
        complain(summary)
    say_variable(written, out)


def _split(words: Sequence[str]) -> tuple[str, str | None, list[str]]:
    """The variable's path, the file that specifies it, and the pairs."""
    rest, path, file = list(words), "", None
    if rest and not _is_file(rest[0]):
        path = rest.pop(0)
    if rest and _is_file(rest[0]):
        file = rest.pop(0).removeprefix("@")
    for position, pair in enumerate(rest, len(words) - len(rest) + 1):
        if "=" not in pair or pair.startswith("="):
            raise click.UsageError(f"argument {position} is not KEY=VALUE.")
    if sum(each in ("-", "@-") for each in (file, *(pair.partition("=")[2] for pair in rest))) > 1:
        raise click.UsageError("standard input can be read only once.")
    return path, file, rest


def _is_file(word: str) -> bool:
    return word == "-" or word.startswith("@")


def _read_specification(file: str, in_format: str | None) -> "Specification":
    from muster.cli.var.specification import parse_specification

    text, name = read_text(file, MAX_VARIABLE_FILE_BYTES), display_name(file)
    if in_format == "json" and not text.lstrip().startswith("{"):
        raise CommandError(f"{name} must hold one JSON object")
    return parse_specification(text, name)


def _with_pairs(specified: dict[str, str], pairs: Sequence[str]) -> dict[str, str]:
    items = dict(specified)
    for position, pair in enumerate(pairs, 1):
        key, _, value = pair.partition("=")
        try:
            key = os.fsencode(key).decode()
            if value:
                items[key] = _content(key, value).decode()
            elif items.pop(key, None) is None:
                warn(one_line(f'item "{key}" is empty, so it is left out'))
        except UnicodeError:
            raise CommandError(
                f"item {position} is not UTF-8 text; encode it first, as with base64"
            ) from None
    return items


def _content(key: str, value: str) -> bytes:
    if not _is_file(value):
        return os.fsencode(value.removeprefix("\\") if value.startswith("\\@") else value)
    try:
        return read_bytes(value.removeprefix("@"), MAX_VARIABLE_FILE_BYTES)
    except CommandError as error:
        # What looks like a file's name may be a password that starts with @.
        reason = str(error).replace(value[1:], "the file", 1) if value[1:] else str(error)
        raise CommandError(f'item "{key}": {reason}. For a value that starts with @, write \\@') from None
