"""Offers a command's flags, and the values of its flags and arguments.

What a parameter takes is read from its metavar, or from `completes=` where that says too little: a kind of
name that `names.py` knows, such as JOB; PATH, FILE, FOLDER or @FILE; or choices, as in "hcl|json".
JOB+NODE offers both kinds, and "JOB GROUP..." gives each word of an argument its own.
"""

import os
from contextlib import suppress
from pathlib import Path

import click

from muster.cli.command import Argument, Command, Flag
from muster.cli.completing import Candidate, Offer
from muster.cli.completing.typed import Typed, read_typed

_LOCAL = {"PATH": "files", "FILE": "files", "FOLDER": "folders"}
_PLACEHOLDERS = ("N", "N%", "DURATION")  # As in "DURATION|ask".
# These mean the same in every command, and their metavar is a mere NAME, ID or PATH.
_KINDS_OF_FLAGS = {
    "-ca-path": "FOLDER",
    "-group": "GROUP",
    "-job": "JOB",
    "-namespace": "NAMESPACE",
    "-node": "NODE_NAME",
    "-node-pool": "POOL",
    "-policy": "POLICY",
    "-region": "REGION",
    "-service": "SERVICE",
    "-task": "TASK",
}
# A switch that makes an argument mean something else.
_SWITCHED_KINDS = {
    ("-job", "ALLOCATION"): "JOB",
    ("-by-name", "ROLE"): "ROLE_NAME",
    ("-service", "JOB+SERVICE+ALLOCATION+NODE"): "SERVICE",
}
_ON = ("true", "1")


def offer_within(command: Command, before: list[str], word: str) -> Offer:
    typed = read_typed(command, before)
    if typed.awaiting:
        return _values(typed, _kind_of_flag(typed.awaiting), word)
    if typed.takes_flags and word.startswith("-"):
        return _flag(typed, word)
    kinds = _argument_kinds(typed)
    position = len(typed.arguments)
    if position >= len(kinds) and not (kinds and kinds[-1].endswith("...")):
        return Offer() if word or not typed.takes_flags else _flag(typed, "-")
    kind = kinds[min(position, len(kinds) - 1)]
    offer = _values(typed, kind.removesuffix("..."), word)
    given = typed.arguments if kind.endswith("...") else []
    # Somebody may have named a job "-purge" or "-address=...", and only after "--" is that no flag.
    return offer._replace(
        candidates=tuple(
            each
            for each in offer.candidates
            if each.text not in given and not (typed.takes_flags and each.text.startswith("-"))
        )
    )


def _argument_kinds(typed: Typed) -> list[str]:
    arguments = [each for each in typed.command.params if isinstance(each, Argument)]
    kinds = [word.strip("[]") for each in arguments for word in _declared(each).split()]
    changed = {kind: meant for (flag, kind), meant in _SWITCHED_KINDS.items() if typed.flags.get(flag) in _ON}
    return [changed.get(kind, kind) for kind in kinds]


def _flag(typed: Typed, word: str) -> Offer:
    extra_dash = "-" if word.startswith("--") else ""
    name, equals, value = word.removeprefix(extra_dash).partition("=")
    flags = typed.command.flags
    if equals:
        offer = _values(typed, _kind_of_flag(flags[name]), value) if name in flags else Offer()
        return offer._replace(lead=f"{extra_dash}{name}=")
    described = {each: flag.help or "" for each, flag in flags.items()} | {"-help": "Show how to use it."}
    return Offer(
        tuple(Candidate(extra_dash + each, help) for each, help in described.items() if each.startswith(name))
    )


def _kind_of_flag(flag: Flag) -> str:
    if flag.is_switch:
        return "true|false"
    return flag.completes or _KINDS_OF_FLAGS.get(flag.opts[0]) or _declared(flag)


def _declared(parameter: Flag | Argument) -> str:
    if isinstance(parameter.type, click.Choice):
        return "|".join(map(str, parameter.type.choices))
    return parameter.completes or parameter.metavar or ""


def _values(typed: Typed, kind: str, word: str) -> Offer:
    if kind in _LOCAL:
        return Offer(local=_LOCAL[kind])
    if kind == "@FILE" or (kind.endswith("+@FILE") and word.startswith("@")):
        found = _files_after_at_sign(word)
    elif "|" in kind:
        found = [Candidate(each) for each in kind.split("|") if each not in _PLACEHOLDERS]
    else:
        from muster.cli.completing.names import live_names

        found = live_names(
            typed, dict(zip(_argument_kinds(typed), typed.arguments, strict=False)), kind, word
        )
    matching = {each.text: each for each in found if each.text.startswith(word) and "\0" not in each.text}
    return Offer(tuple(matching.values()))


def _files_after_at_sign(word: str) -> list[Candidate]:
    """As in @FILE and KEY=@FILE."""
    lead, at_sign, path = word.partition("@")
    if at_sign and lead[-1:] in ("", "="):
        start = path.rpartition("/")[2]
        with suppress(OSError), os.scandir(Path(path.removesuffix(start))) as entries:
            return [
                Candidate(word.removesuffix(start) + each.name + "/" * each.is_dir(), "", each.is_dir())
                for each in entries
                if start or not each.name.startswith(".")
            ]
    return []
