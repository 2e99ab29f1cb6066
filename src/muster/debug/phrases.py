"""Keeps of a message only what Muster itself wrote, and the names that the archive has anyway.

A message may quote anything: a URL, a template, a program's output. No list of what to hide could be whole.
So a run of words stays only if it is, from end to end, a piece of text in Muster's own code.
"""

import errno
import os
import re
from collections.abc import Iterable, Iterator
from http import HTTPStatus
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType

GAP = "<...>"
MAX_WORDS = 400

_MARKS = "\"'`()[],.;:"
_MOST_MARKS = 6
_FIGURE = re.compile(
    r"-?\d{1,3}|(\d{1,3}(\.\d{1,9})?(ns|ms|s|m|h|%))+"
    r"|(https?://)?\d{1,3}(\.\d{1,3}){3}(:\d{1,5})?"
    r"|(\d{4}-\d\d-\d\dT?)?(\d\d:\d\d:\d\d(\.\d+)?Z?)?|SIG[A-Z]{3,5}[12]?|\$\{(attr|meta|node)\.[\w.-]+\}|[!=<>]=?"
)
_UUID = re.compile(r"[0-9a-f]{8}-[0-9a-f-]{27}")
# What Muster fills in as a single word, and what its libraries say.
_OTHER_PHRASES = (
    *("stopped", "purged", "ended", "pending", "passing", "warning", "critical", "memory", "cpu", "disk"),
    *("Errno", "Connect call failed", "Cannot connect to host", "Name or service not known", "timed out"),
    *("certificate verify failed", "certificate has expired", "unable to get local issuer certificate"),
    *("database is locked", "database or disk is full", "Task exception was never retrieved"),
)

_Tree = dict[str, "_Tree"]
_END = " "  # No word is this.


class Phrases:
    def __init__(self, phrases: Iterable[str], names: Iterable[str]) -> None:
        self._tree: _Tree = {}
        self._sifted: dict[str, str] = {}
        for phrase in phrases:
            self._learn(phrase)
        for name in names:
            self._learn(name)
            if _UUID.fullmatch(name):
                self._learn(name[:8])

    def sift(self, text: str) -> str:
        if text not in self._sifted:
            self._sifted[text] = self._sift(text)
        return self._sifted[text]

    def _learn(self, phrase: str) -> None:
        branch = self._tree
        for word in filter(None, map(_bare, phrase.split())):
            branch = branch.setdefault(word, {})
        branch[_END] = {}

    def _sift(self, text: str) -> str:
        words = text.split(maxsplit=MAX_WORDS)
        bare, known_until, result = list(map(_bare, words)), 0, list[str]()
        for start, word in enumerate(words):
            branch = self._tree
            for end in range(start, len(words)):
                if bare[end] not in branch:
                    break
                branch = branch[bare[end]]
                known_until = max(known_until, end + 1) if _END in branch else known_until
            is_known = start < known_until or _FIGURE.fullmatch(bare[start])
            if is_known and len(word) - len(bare[start]) <= _MOST_MARKS:
                result.append(word)
            elif result[-1:] != [GAP]:
                result.append(GAP)
        return " ".join(result)


def own_phrases() -> Iterator[str]:
    """Every piece of text with a space in it, from the compiled modules. None of them is run."""
    yield from _OTHER_PHRASES
    yield from map(os.strerror, errno.errorcode)
    yield from (status.phrase for status in HTTPStatus)
    for path in Path(__file__).parent.parent.rglob("*.py"):
        yield from _texts(SourceFileLoader("", str(path)).get_code(""))


def _texts(constant: object) -> Iterator[str]:
    if isinstance(constant, CodeType):
        yield from _texts(constant.co_consts)
    elif isinstance(constant, tuple | frozenset):
        for each in constant:
            yield from _texts(each)
    elif isinstance(constant, str) and " " in constant:
        yield constant


def _bare(word: str) -> str:
    return word.strip(_MARKS)
