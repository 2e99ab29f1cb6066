"""Network namespaces and ports for tests."""

import ctypes
import os
import socket
import subprocess
from contextlib import contextmanager

from tests.harness.programs import require, unavailable

_CLONE_NEWNET = 0x40000000


@contextmanager
def private_network():
    """Move this thread into a new namespace that has only loopback.

    The sockets, threads and processes that it makes meanwhile are in there too, so they reach nothing else.
    """
    ip = require("ip")
    libc = ctypes.CDLL(None, use_errno=True)
    original = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
    try:
        if libc.unshare(_CLONE_NEWNET) != 0:
            unavailable(f"a network namespace needs root: {os.strerror(ctypes.get_errno())}")
        try:
            subprocess.run([ip, "link", "set", "lo", "up"], check=True)
            yield
        finally:
            assert libc.setns(original, _CLONE_NEWNET) == 0
    finally:
        os.close(original)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
