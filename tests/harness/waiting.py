"""Waits for conditions, so that no test depends on how fast the machine is."""

import time

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.02, 0.2


def eventually(probe, timeout=60, interval=None):
    """Call `probe` until it returns something true, and return that.

    It may assert, fail to connect, or trip over what is not there yet. A RuntimeError ends the wait.
    Without an `interval` the pauses grow, or long waits would take the processor from what they wait for.
    """
    start = time.monotonic()
    while True:
        try:
            result = probe()
            assert result, f"still {result!r} after {timeout} s"
            return result
        except Exception as error:
            waited = time.monotonic() - start
            if isinstance(error, RuntimeError) or waited > timeout:
                raise
        time.sleep(interval or min(max(waited / 10, _SHORTEST_PAUSE), _LONGEST_PAUSE))


def consistently(probe, duration, interval=0.02):
    """Require that `probe` returns something true for the whole time."""
    deadline = time.monotonic() + duration
    while True:
        assert probe()
        if time.monotonic() > deadline:
            return
        time.sleep(interval)
