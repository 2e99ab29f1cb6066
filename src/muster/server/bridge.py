"""The leader's bridge to a real Consul. Each of its loops starts from nothing with each leadership."""

import asyncio
from functools import partial

from muster.bridge.consul import Consul
from muster.bridge.settings import BridgeSettings
from muster.host.runtime import Runtime
from muster.server.bridge_publishing import Publishing
from muster.server.committer import Committer
from muster.server.mirror import Mirror
from muster.store.council import Tenure


class Bridge:
    publishing: Publishing  # From `start` on.

    def __init__(
        self,
        settings: BridgeSettings,
        consul: Consul,
        committer: Committer,
        tenure: Tenure,
        runtime: Runtime,
    ) -> None:
        self.settings = settings
        self.mirror = Mirror(consul, committer, runtime)
        self._new_publishing = partial(Publishing, consul, committer, tenure, runtime, is_on=settings.publish)

    def start(self, tasks: asyncio.TaskGroup) -> None:
        """Waits for nothing. No loop may raise, since that would end the leadership."""
        self.publishing = self._new_publishing()
        tasks.create_task(self.publishing.run())
        tasks.create_task(self.mirror.run())
