"""What all of a node's allocations share."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from muster.drivers.driver import Driver
from muster.host.runtime import Runtime
from muster.model.interface import InterfaceAddress
from muster.model.node import NodeProfile
from muster.node.feed import Feed
from muster.node.journal import Journal
from muster.node.outbox import Outbox
from muster.node.probes import Prober
from muster.node.settings import NodeSettings
from muster.node.workspace import Workspace


@dataclass(frozen=True, kw_only=True)
class Machine:
    """The I/O that a node is handed."""

    runtime: Runtime
    drivers: Mapping[str, Driver]
    workspace: Workspace
    prober: Prober
    read_interfaces: Callable[[], list[InterfaceAddress]]  # It blocks.


@dataclass(frozen=True, kw_only=True)
class Facilities(Machine):
    settings: NodeSettings
    profile: NodeProfile
    journal: Journal
    outbox: Outbox
    feed: Feed
    tasks: asyncio.TaskGroup
