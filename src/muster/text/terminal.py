"""Makes any text safe to show in a terminal, and measures it."""

import re

_NOT_PLAIN = re.compile(r"[^\t\n -~]")
# Control codes, invisible marks such as those that reverse text, line breaks, and halves of surrogate pairs.
_UNSAFE_CATEGORIES = ("Cc", "Cf", "Zl", "Zp", "Cs")
_JOINERS = "\u200c\u200d"  # Persian, Indic scripts and emoji are spelled with these.


def is_unsafe(letter: str) -> bool:
    """Whether a terminal would act on it, or hide it."""
    from unicodedata import category  # Most commands never meet a letter outside ASCII.

    return category(letter) in _UNSAFE_CATEGORIES and letter not in _JOINERS


def printable(text: str) -> str:
    """Spell out what is unsafe, except line feeds and tabs."""
    return _NOT_PLAIN.sub(_spelled_out, text.replace("\r\n", "\n"))


def printable_line(text: str) -> str:
    return _NOT_PLAIN.sub(_spelled_out, text).replace("\n", "\\n").replace("\t", "\\t")


def width(line: str) -> int:
    """How many columns a printable line takes."""
    return len(line) if line.isascii() else sum(map(_columns, line))


def padded(line: str, columns: int) -> str:
    return line + " " * (columns - width(line))


def _spelled_out(match: re.Match[str]) -> str:
    return ascii(match[0])[1:-1] if is_unsafe(match[0]) else match[0]


def _columns(letter: str) -> int:
    from unicodedata import category, east_asian_width

    # A Korean syllable that is spelled in parts takes the room of the first.
    is_syllable_part = "\u1160" <= letter <= "\u11ff" or "\ud7b0" <= letter <= "\ud7ff"
    if is_syllable_part or category(letter) in ("Mn", "Me", "Cf"):
        return 0
    return 2 if east_asian_width(letter) in "WF" else 1
