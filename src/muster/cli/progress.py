"""What a command shows while it waits: timed lines, and on a terminal a part that is redrawn."""

import os
import sys
import time
from collections.abc import Sequence

from muster.cli.formats import timestamp
from muster.cli.output import copy_bytes, one_line, say

# A line that wrapped would take two rows, and then going up by one would leave a part of it behind.
_NO_WRAPPING, _WRAPPING = "\x1b[?7l", "\x1b[?7h"


def report(text: str, *, heading: bool = False, color: str | None = None) -> None:
    say(f"{'==>' if heading else '   '} {timestamp(time.time_ns())}: {one_line(text)}", color)


class Board:
    """The last lines of a terminal. Erase them before printing anything else."""

    def __init__(self) -> None:
        self.is_live = bool(sys.stdout and sys.stdout.isatty()) and os.environ.get("TERM") != "dumb"
        self._height = 0

    def draw(self, lines: Sequence[str]) -> None:
        """The cursor cannot go above the screen's top, so what is taller than the screen is cut."""
        rows = os.get_terminal_size(sys.stdout.fileno()).lines or 24
        shown = [f"{one_line(line)}\n" for line in lines[: max(rows - 1, 1)]]
        self._write(f"{self._erasure()}{_NO_WRAPPING}{''.join(shown)}{_WRAPPING}")
        self._height = len(shown)

    def erase(self) -> None:
        if self._height:
            self._write(self._erasure())
            self._height = 0

    def _erasure(self) -> str:
        return f"\r\x1b[{self._height}A\x1b[J" if self._height else ""

    @staticmethod
    def _write(text: str) -> None:
        copy_bytes([text.encode(sys.stdout.encoding, "backslashreplace")])
