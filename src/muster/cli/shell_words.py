"""Writes text as a word of a shell's command line, and reads the words of a line. Nothing is expanded."""

import os
import re
from typing import NamedTuple

from muster.text.terminal import is_unsafe

ESCAPING_QUOTE = "$'"
_BACKSLASHED = {"": r"[^\w@%+=:,./\x80-\U0010ffff-]", '"': r'["$`\\]', ESCAPING_QUOTE: r"\\"}
_OUTSIDE_QUOTES = re.compile(
    r"""(?P<space>[ \t\n](?:[ \t\n]|\\\n)*) | (?P<opening>\$'|["']) | \\\n | \\(?P<escaped>.?)"""
    r"""| (?P<plain>\$\([^)]*\)|`[^`]*`|.)""",
    re.VERBOSE | re.DOTALL,
)
_INSIDE_QUOTES = {
    "'": re.compile(r"(?P<closing>')|(?P<plain>.)", re.DOTALL),
    '"': re.compile(r'(?P<closing>")|\\(?P<escaped>["$`\\]|\Z)|(?P<plain>.)', re.DOTALL),
    # The line may end within an escape, where the names that match begin to differ.
    ESCAPING_QUOTE: re.compile(
        r"(?P<closing>')|\\(?P<octal>[0-3][0-7]{2})|\\[0-7]{0,2}\Z|\\(?P<escaped>['\\])|(?P<plain>.)",
        re.DOTALL,
    ),
}


class Line(NamedTuple):
    words: list[str]  # The last is the one that is being typed, and may be empty.
    open_quote: str


def shell_word(text: str) -> str:
    """For a command that the user is told to run. It survives being shown, which spells out control codes."""
    if any(map(is_unsafe, text)):
        return f"$'{continuation(text, ESCAPING_QUOTE)}'"
    import shlex

    return shlex.quote(text)


def continuation(text: str, open_quote: str) -> str:
    """What adds `text` to a word in which that quote is open, and leaves it open."""
    return "".join(_quoted(letter, open_quote) for letter in text)


def read_line(line: str) -> Line:
    words, quote, position = [b""], "", 0
    while match := _INSIDE_QUOTES.get(quote, _OUTSIDE_QUOTES).match(line, position):
        position, kind = match.end(), match.lastgroup
        if kind == "space":
            words += [b""] if match.start() else []
        elif kind in ("opening", "closing"):
            quote = match[0] if kind == "opening" else ""
        elif kind:
            words[-1] += bytes([int(match[kind], 8)]) if kind == "octal" else os.fsencode(match[kind])
    return Line([word.decode(errors="ignore") for word in words], quote)


def _quoted(letter: str, quote: str) -> str:
    if is_unsafe(letter) or (quote == ESCAPING_QUOTE and letter in "'!"):
        octal = "".join(f"\\{byte:03o}" for byte in letter.encode(errors="surrogateescape"))
        return octal if quote == ESCAPING_QUOTE else f"{quote}$'{octal}'{quote}"
    if (quote, letter) in (("'", "'"), ('"', "!")):  # No backslash helps with these.
        return f"{quote}\\{letter}{quote}"
    return f"\\{letter}" if quote in _BACKSLASHED and re.match(_BACKSLASHED[quote], letter) else letter
