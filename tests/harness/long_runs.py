"""What `make chaos` and `make soak` have in common."""

import shutil
import signal
import sys
import tempfile
from pathlib import Path

import pytest

_ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def run_and_exit(name, has_failed):
    """`has_failed` does the run, in a folder that is kept only after a failure."""
    for number in _ENDINGS:
        signal.signal(number, _interrupt)
    folder = Path(tempfile.mkdtemp(prefix=f"{name}-", dir="/var/tmp"))  # /tmp may be in memory.
    keeps_logs = True
    try:
        keeps_logs = bool(has_failed(folder))
    except KeyboardInterrupt:
        keeps_logs = False
        sys.exit("Interrupted")
    except (pytest.skip.Exception, pytest.fail.Exception) as missing:
        keeps_logs = False
        sys.exit(f"Cannot run: {missing}")
    finally:
        if keeps_logs:
            print(f"The logs and data folders are in {folder}")
        else:
            shutil.rmtree(folder)
    sys.exit(keeps_logs)


def _interrupt(*_):
    """Only once, so that a second Ctrl-C does not cut the clean-up short."""
    for number in _ENDINGS:
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt
