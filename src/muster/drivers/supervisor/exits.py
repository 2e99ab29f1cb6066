"""From the kernel's account of an end to the node's."""

import os

from muster.model.process import Exit


def exit_of(wait_status: int) -> Exit:
    code = os.waitstatus_to_exitcode(wait_status)
    return Exit(code=code) if code >= 0 else Exit(code=128 - code, signal=-code)
