"""Reads a command line that is not finished, and may be wrong."""

from typing import NamedTuple

from muster.cli.command import Command, Flag, is_flag


class Typed(NamedTuple):
    command: Command
    flags: dict[str, str]
    arguments: list[str]
    takes_flags: bool  # Nothing has ended them yet.
    awaiting: Flag | None  # The flag whose value comes next.


def read_typed(command: Command, words: list[str]) -> Typed:
    known = command.flags
    flags: dict[str, str] = {}
    arguments: list[str] = []
    takes_flags, awaiting = True, None
    for word in words:
        name, equals, value = (word[1:] if word.startswith("--") else word).partition("=")
        if awaiting:
            flags[awaiting.opts[0]], awaiting = word, None
        elif takes_flags and word == "--":
            takes_flags = False
        elif not (takes_flags and is_flag(word)):
            arguments.append(word)
            takes_flags = takes_flags and command.allow_interspersed_args
        elif name in known and (equals or known[name].is_switch):
            flags[name] = value if equals else "true"
        else:
            awaiting = known.get(name)
    return Typed(command, flags, arguments, takes_flags, awaiting)
