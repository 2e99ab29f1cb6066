"""The leader's bridge to a real Consul. Each of its loops starts from nothing with each leadership."""

import asyncio

from muster.bridge.consul import Consul
from muster.bridge.settings import BridgeSettings
from muster.host.runtime import Runtime
from muster.server.committer import Committer
from muster.server.replica import Replica
from muster.store.council import Tenure


class Bridge:
    def __init__(
        self,
        settings: BridgeSettings,
        consul: Consul,
        committer: Committer,
        replica: Replica,
        tenure: Tenure,
        runtime: Runtime,
    ) -> None:
        self.settings = settings

    def start(self, tasks: asyncio.TaskGroup) -> None:
        """Waits for nothing. No loop may raise, since that would end the leadership."""
