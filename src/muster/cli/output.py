"""Writes to the terminal. All text passes through here, so no job or check can send it escape codes."""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from muster.cli.errors import CommandError

# Control codes, marks that reverse the direction of text, and halves of surrogate pairs.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_COLORS = {"red": 31, "green": 32, "yellow": 33}


def printable(text: str) -> str:
    """Spell out everything that a terminal would act on, except line feeds and tabs."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if value is None or value == "":
        return "<none>"
    return printable(str(value)).replace("\n", "\\n").replace("\t", "\\t")


def say(text: str = "", color: str | None = None) -> None:
    text = printable(text)
    if color and _wants_color():
        text = f"\x1b[{_COLORS[color]}m{text}\x1b[0m"
    with _writing():
        print(text, flush=True)


def say_json(document: object) -> None:
    import json

    say(json.dumps(document, indent=4, sort_keys=True))


def say_section(title: str, body: str) -> None:
    say(f"\n{title}\n{body}")


def complain(text: str) -> None:
    if sys.stderr:
        with suppress(OSError):
            print(printable(text), file=sys.stderr, flush=True)


def warn(text: str) -> None:
    complain(f"Warning: {text}")


def copy_bytes(chunks: Iterable[bytes], *, to_stderr: bool = False) -> None:
    """Logs and files are passed on unchanged, as `cat` would."""
    stream = sys.stderr if to_stderr else sys.stdout
    for chunk in chunks if stream else ():
        with _writing():
            # With PYTHONUNBUFFERED this is a raw file, which may take only a part.
            while chunk:
                chunk = chunk[stream.buffer.write(chunk) :]
            stream.buffer.flush()


def table(rows: Iterable[Sequence[object]], separator: str = "  ") -> str:
    cells = [[one_line(value) for value in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        separator.join(
            cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)
        ).rstrip()
        for row in cells
    )


def records(rows: Iterable[Mapping[str, object]], when_empty: str = "<none>") -> str:
    """A table whose headings are the rows' keys."""
    listed = list(rows)
    return table([list(listed[0]), *(list(row.values()) for row in listed)]) if listed else when_empty


def fields(values: Mapping[str, object]) -> str:
    return table(values.items(), separator=" = ")


def sorted_fields(values: Mapping[str, object] | None) -> str:
    return fields(dict(sorted(values.items()))) if values else "<none>"


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from unicodedata import combining, east_asian_width

    return sum(0 if combining(letter) else 2 if east_asian_width(letter) in "WF" else 1 for letter in text)


def _wants_color() -> bool:
    from click import get_current_context

    context = get_current_context(silent=True)
    if context and context.color is not None:
        return context.color
    plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    return bool(sys.stdout and sys.stdout.isatty() and not plain)


@contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise CommandError(f"cannot write the output: {error.strerror}") from None
