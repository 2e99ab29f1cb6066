"""Waits for conditions, so that no test depends on how fast the machine is."""

import time


def eventually(probe, timeout=60, interval=0.02):
    """Call `probe` until it returns something true, and return that.

    It may assert, fail to connect, or trip over what is not there yet. A RuntimeError ends the wait.
    """
    deadline = time.monotonic() + timeout
    while True:
        try:
            result = probe()
            assert result, f"still {result!r} after {timeout} s"
            return result
        except Exception as error:
            if isinstance(error, RuntimeError) or time.monotonic() > deadline:
                raise
        time.sleep(interval)


def consistently(probe, duration, interval=0.02):
    """Require that `probe` returns something true for the whole time."""
    deadline = time.monotonic() + duration
    while True:
        assert probe()
        if time.monotonic() > deadline:
            return
        time.sleep(interval)
