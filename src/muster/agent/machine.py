"""The real I/O that a node is handed."""

from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path

from muster.drivers.raw_exec import RawExec
from muster.host.interfaces import interface_addresses
from muster.host.runtime import Runtime
from muster.host.usage import read_host
from muster.node.facilities import Machine
from muster.node.probes import Prober
from muster.node.task_sockets import TaskSockets
from muster.node.workspace import DiskWorkspace


def open_machine(folder: Path, runtime: Runtime, prober: Prober, stack: AsyncExitStack) -> Machine:
    # Also when raw_exec has been turned off: tasks from before must still be watched and stopped.
    raw_exec = RawExec(folder / "supervisor")
    stack.push_async_callback(raw_exec.close)
    return Machine(
        runtime=runtime,
        drivers={"raw_exec": raw_exec},
        workspace=DiskWorkspace(folder / "alloc"),
        prober=prober,
        read_interfaces=interface_addresses,
        read_host=partial(read_host, folder),
        task_sockets=TaskSockets(),
    )
