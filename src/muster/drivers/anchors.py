"""Docker cannot join a network namespace by its path, so an idle container holds one for its tasks."""

from typing import NamedTuple, Protocol

from muster.drivers.driver import Progress


class Anchor(NamedTuple):
    container_id: str
    pid: int


class Anchors(Protocol):
    """Its calls may be repeated, and raise DriverError."""

    async def ensure(
        self, allocation_id: str, hostname: str, labels: dict[str, str], tell: Progress
    ) -> Anchor:
        """The one that runs, or else a new one, which has only loopback."""

    async def remove(self, allocation_id: str) -> None: ...

    async def allocation_ids(self) -> list[str]:
        """Of this node's, running or not."""
