"""Decides when a silent node is down."""

from muster.text.duration import MILLISECOND, SECOND

TICK = 250 * MILLISECOND
START_GRACE = 5 * SECOND  # Nodes need a moment to find a server that has just started.


class Liveness:
    """Counts only the time in which the server was able to hear a node and to record what it said."""

    def __init__(self, patience: int) -> None:
        self._patience = patience
        self._working_time = 0
        self._deadlines: dict[str, int] = {}

    def expect(self, node_id: str) -> None:
        """The server has started, and found the node ready in its store."""
        self._deadlines[node_id] = self._working_time + self._patience + START_GRACE

    def heard(self, node_id: str) -> None:
        self._deadlines[node_id] = self._working_time + self._patience

    def forget(self, node_id: str) -> None:
        self._deadlines.pop(node_id, None)

    def tick(self, elapsed: int, *, store_works: bool) -> list[str]:
        """The nodes that are overdue. A tick that comes late shows the server's own lag, not theirs."""
        if not store_works:
            return []
        self._working_time += min(elapsed, 2 * TICK)
        return [node_id for node_id, deadline in self._deadlines.items() if deadline < self._working_time]
