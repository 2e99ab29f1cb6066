"""The process that watches over one fetch, which its child does.

When the child ends, the time is up, or the agent closes its pipe or dies, it kills all that the
child started and removes the temporary files.
"""

import fcntl
import os
import secrets
import select
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from muster.model.artifact_source import Source, parse_source
from muster.node.artifacts.order import Order, Outcome
from muster.node.artifacts.work import attempt
from muster.node.confinement import open_folder
from muster.node.workspace import remove_tree
from muster.text.duration import SECOND, format_duration

_PREFIX = ".artifact-"


def main() -> None:
    if not (line := sys.stdin.buffer.readline()).endswith(b"\n"):
        return
    os.umask(0o022)
    order = msgspec.json.decode(line, type=Order)
    try:
        with _scratch_folder(Path(order.allocation_folder)) as scratch:
            outcome = _watch(order, parse_source(order.artifact), scratch)
    except OSError as error:
        outcome = Outcome(f"cannot keep its temporary files: {error.strerror}", is_recoverable=True)
    with suppress(BrokenPipeError):
        os.write(1, msgspec.json.encode(outcome))


@contextmanager
def _scratch_folder(root: Path) -> Iterator[Path]:
    """Locked while it is in use. Those that a crash of the machine has left are removed."""
    own = root / f"{_PREFIX}{secrets.token_hex(16)}"
    with open_folder(root, Path()) as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        for other in root.glob(_PREFIX + "[0-9a-f]" * 32):
            with suppress(OSError), open_folder(other, Path()) as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                remove_tree(other)
        own.mkdir(0o700)
        fcntl.flock(os.open(own, os.O_RDONLY), fcntl.LOCK_EX)
    try:
        (own / "private").mkdir()  # By that name, the file API does not serve it.
        yield own / "private"
    finally:
        for _ in range(10):  # What was just killed may still have been writing.
            with suppress(OSError):
                remove_tree(own)
                break


def _watch(order: Order, source: Source, scratch: Path) -> Outcome:
    key = "git_timeout" if source.getter == "git" else "http_read_timeout"
    timeout = getattr(order.settings, key)
    answers, answering = os.pipe()
    lifeline, held = os.pipe()
    if (child := os.fork()) == 0:
        try:
            os.setpgid(0, 0)
            os.close(held)
            threading.Thread(target=_die_with_keeper, args=(lifeline,), daemon=True).start()
            os.write(answering, msgspec.json.encode(attempt(order, source, scratch)))
        finally:
            os._exit(0)
    os.close(answering)
    try:
        with suppress(OSError):
            os.setpgid(child, child)
        ready, _, _ = select.select([sys.stdin, answers], [], [], timeout / SECOND or None)
    finally:
        with suppress(OSError):
            os.killpg(child, signal.SIGKILL)
        os.waitpid(child, 0)
    if not ready:
        return Outcome(f"it took longer than {format_duration(timeout)} ({key})", is_recoverable=True)
    if answer := os.read(answers, 1 << 16):
        return msgspec.json.decode(answer, type=Outcome)
    return Outcome("its process was killed", is_recoverable=True)


def _die_with_keeper(lifeline: int) -> None:
    os.read(lifeline, 1)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    main()
