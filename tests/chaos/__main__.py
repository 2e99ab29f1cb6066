"""`make chaos`. Run it as root."""

import argparse
import random
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import pytest

from tests.chaos.peers import peers_table
from tests.chaos.storm import run_storm


def main():
    parser = argparse.ArgumentParser(prog="make chaos")
    parser.add_argument("kind", nargs="?", choices=["storm", "peers"], default="storm")
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    options = parser.parse_args()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, _interrupt)
    folder = Path(tempfile.mkdtemp(prefix="chaos-", dir="/var/tmp"))  # /tmp may be in memory.
    keeps_logs = True
    try:
        if options.kind == "peers":
            print(peers_table(folder))
            keeps_logs = False
        else:
            keeps_logs = bool(run_storm(folder, options.seed, options.minutes))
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
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


if __name__ == "__main__":
    main()
