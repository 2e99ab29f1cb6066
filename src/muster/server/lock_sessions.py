"""Ends Consul's sessions when their time runs out, or their node or checks fail."""

from muster.host.runtime import Runtime
from muster.server.committer import Committer


class LockSessions:
    def __init__(self, committer: Committer, runtime: Runtime) -> None:
        self._committer = committer
        self._runtime = runtime

    async def run(self) -> None:
        """There are no sessions to watch."""
