"""Answers `muster __complete SHELL ...`, as the scripts in this folder call it.

The answer's first line says how to treat the others. No text in it holds a line feed.
"""

import os
from collections.abc import Iterator

from muster.cli.completing import Candidate, Offer
from muster.cli.completing.offers import offer_for
from muster.cli.errors import CommandError
from muster.cli.output import copy_bytes
from muster.cli.shell_words import continuation, read_line
from muster.text.terminal import is_unsafe, padded, printable_line, width

# The COMP_TYPE of a first Tab, and of a second.
_BASH_ONLY_INSERTS, _BASH_ONLY_LISTS = str(ord("\t")), str(ord("?"))
_BASH_OPTIONS = {"files": "default", "folders": "dirnames"}
_LONGEST_DESCRIPTION = 70


def answer_shell(arguments: list[str]) -> int:
    match arguments:
        case ["bash", line, replaced, kind]:
            lines = _bash(line, replaced, kind)
        case ["zsh", line]:
            lines = _zsh(line)
        case ["fish", typed, *words] if words:
            lines = _fish(typed, words)
        case _:
            raise CommandError('this is for the scripts of "muster completion"; install them again')
    copy_bytes(["".join(f"{line}\n" for line in lines).encode(errors="replace")])
    return 0


def _bash(line: str, replaced: str, kind: str) -> Iterator[str]:
    """Bash inserts a reply as it is, in place of what follows the last quote, "=" or ":" of the word."""
    offer = offer_for(read_line(line).words[1:]) if line.endswith(replaced) else Offer()
    candidates = offer.candidates
    is_partial = any(each.is_partial for each in candidates)
    yield "nospace" if is_partial else _BASH_OPTIONS.get(offer.local, "")
    if kind == _BASH_ONLY_LISTS and len(candidates) > 1:
        yield from _labels(candidates)
        return
    words, quote = read_line(line.removesuffix(replaced))
    texts = [(offer.lead + each.text).removeprefix(words[-1]) for each in candidates]
    if kind == _BASH_ONLY_INSERTS and len(texts) > 1:
        # It inserts what the replies share, and that must not end within an escape.
        shared = os.path.commonprefix(texts)  # noqa: RUF071 - by letters, as is meant.
        texts = [f"{shared}1", f"{shared}2"]
    for text in texts:
        reply = continuation(text, quote)
        # Readline drops the opening quote before a reply that starts with one, and closes none that ends so.
        if mark := quote[-1:]:
            reply = mark * reply.startswith(mark) + reply + mark * reply.endswith(mark)
        yield reply


def _zsh(line: str) -> Iterator[str]:
    words, quote = read_line(line)
    offer = offer_for(words[1:])
    candidates = tuple(each for each in offer.candidates if _shell_can_quote(each.text, bool(quote)))
    yield offer.local or ("described" if any(each.description for each in candidates) else "plain")
    for each, label in zip(candidates, _labels(candidates), strict=True):
        yield from ("partial" if each.is_partial else "whole", offer.lead + each.text, label)


def _fish(typed: str, words: list[str]) -> Iterator[str]:
    offer = offer_for(words)
    yield offer.local
    for each in offer.candidates:
        if _shell_can_quote(each.text, "'" in typed or '"' in typed):
            yield f"{offer.lead}{each.text}\t{_description(each)}"


def _shell_can_quote(text: str, is_in_quotes: bool) -> bool:
    """Zsh and fish spell out only ASCII's control codes, and only outside quotes."""
    return all(
        letter < " " and letter not in "\t\n" and not is_in_quotes for letter in text if is_unsafe(letter)
    )


def _labels(candidates: tuple[Candidate, ...]) -> list[str]:
    names = [printable_line(each.text) for each in candidates]
    columns = max(map(width, names), default=0)
    return [
        f"{padded(name, columns)}  -- {_description(each)}" if each.description else name
        for name, each in zip(names, candidates, strict=True)
    ]


def _description(candidate: Candidate) -> str:
    return printable_line(candidate.description.partition(". ")[0].removesuffix(".")[:_LONGEST_DESCRIPTION])
