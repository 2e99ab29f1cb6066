"""The user's terminal, while a remote command has it."""

import os
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

STDIN, STDOUT = 0, 1


class Escape:
    """As in ssh: at the start of a line, the character and a dot end the session, and twice it is itself."""

    def __init__(self, character: bytes) -> None:
        """Empty for none."""
        self._character = character
        self._is_at_line_start = True
        self._is_held = False
        self.was_asked_to_leave = False

    def filter(self, typed: bytes) -> bytes:
        """What the command gets of it."""
        if not self._character:
            return typed
        passed = bytearray()
        for key in (bytes([code]) for code in typed):
            if self._is_held and key == b".":
                self.was_asked_to_leave = True
                break
            if self._is_held:
                passed += key if key == self._character else self._character + key
                self._is_held = False
            elif self._is_at_line_start and key == self._character:
                self._is_held = True
            else:
                passed += key
            self._is_at_line_start = key in b"\r\n"
        return bytes(passed)


def terminal_size() -> os.terminal_size | None:
    for descriptor in (STDOUT, STDIN):
        with suppress(OSError):
            return os.get_terminal_size(descriptor)
    return None


@contextmanager
def raw_terminal() -> Iterator[int]:
    """Every key goes to the command. Gives a descriptor that is readable after each resize."""
    import termios
    import tty

    def restore(settings: list[object]) -> None:
        with suppress(termios.error):  # The terminal may have gone.
            termios.tcsetattr(STDIN, termios.TCSADRAIN, settings)  # type: ignore[arg-type]

    def note_resize(*_: object) -> None:
        with suppress(BlockingIOError):
            os.write(writer, b".")

    def leave(number: int, _: object) -> None:
        raise SystemExit(128 + number)

    with ExitStack() as cleanup:
        resizes, writer = os.pipe()
        os.set_blocking(writer, False)
        for descriptor in (resizes, writer):
            cleanup.callback(os.close, descriptor)
        cleanup.callback(signal.signal, signal.SIGWINCH, signal.signal(signal.SIGWINCH, note_resize))
        for number in (signal.SIGTERM, signal.SIGHUP):
            cleanup.callback(signal.signal, number, signal.signal(number, leave))
        if os.isatty(STDIN):
            cleanup.callback(restore, termios.tcgetattr(STDIN))
            tty.setraw(STDIN, termios.TCSADRAIN)
        yield resizes
