"""The supervisor's start. Its standard output closes once it listens, or carries the reason why it cannot."""

import fcntl
import gc
import os
import resource
import signal
import sys
import time
from contextlib import suppress

from muster.drivers.supervisor.names import NodeNames
from muster.drivers.supervisor.protocol import RefusedError, describe
from muster.drivers.supervisor.server import Server

LOCK_NAME = "lock"
CRASH_LOG_NAME = "crashes.log"
MAX_CRASH_LOG_BYTES = 1024 * 1024
LOCK_PATIENCE_SECONDS = 0.25


def main(folder: str, tasks_file_limit: int) -> None:
    if os.fork():  # The agent is not our parent, so it has nothing to reap and its tree does not hold us.
        os._exit(0)
    os.setsid()
    _reset_signals()
    _detach_input()
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(tasks_file_limit, hard), hard))
    try:
        # From here on, files are named relative to this folder. If it is wiped and made anew,
        # we cannot touch those of our successor.
        os.chdir(folder)
        lock = os.open(LOCK_NAME, os.O_RDWR | os.O_CREAT, 0o600)
        if not _acquire(lock):
            return
        server = Server(NodeNames(folder), lambda: _is_at(lock, f"{folder}/{LOCK_NAME}"))
    except (OSError, RefusedError) as error:
        sys.exit(describe(error))
    _detach_output()
    gc.freeze()  # A collection would touch, and so copy, every page that a forked child shares with us.
    server.run()
    os._exit(0)


def _reset_signals() -> None:
    """Tasks would inherit what is ignored or blocked here. A handler, though, ends with the exec."""
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
        signal.signal(number, signal.SIG_DFL)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, lambda number, frame: None)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())


def _acquire(lock: int) -> bool:
    """The holder may be on its way out, or be a child of a killed supervisor that is about to execute."""
    give_up = time.monotonic() + LOCK_PATIENCE_SECONDS
    while True:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() > give_up:
                return False
            time.sleep(0.002)
            continue
        with suppress(OSError):  # The pid is only for operators, and the disk may be full.
            os.pwrite(lock, b"%-10d\n" % os.getpid(), 0)
        return True


def _is_at(lock: int, path: str) -> bool:
    try:
        return os.path.samestat(os.fstat(lock), os.stat(path))
    except OSError as error:
        return not isinstance(error, FileNotFoundError | NotADirectoryError)


def _detach_input() -> None:
    """Our code came through it, and tasks inherit it."""
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)
    os.close(nothing)


def _detach_output() -> None:
    try:
        log = os.open(CRASH_LOG_NAME, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        if os.fstat(log).st_size > MAX_CRASH_LOG_BYTES:
            os.ftruncate(log, 0)
    except OSError:
        log = os.open(os.devnull, os.O_WRONLY)
    os.dup2(log, 1)
    os.dup2(log, 2)
    os.close(log)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
