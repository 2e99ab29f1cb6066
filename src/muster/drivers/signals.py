"""Signals by the names that jobs use."""

import signal

from muster.drivers.driver import DriverError
from muster.text.suggest import did_you_mean


def signal_number(name: str) -> int:
    known = signal.Signals.__members__
    if name.upper() not in known:
        raise DriverError(f"there is no signal {name[:40]!r}.{did_you_mean(name, known)}")
    return known[name.upper()].value
