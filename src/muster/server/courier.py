"""Tells nodes of their new allocations at a pace that leaves the server time for its other work."""

import asyncio
from itertools import islice

from muster.server.session import Session

_NODES_PER_ROUND = 40
_REST_SECONDS = 0.025


class Courier:
    """A message costs as much as a placement. What piles up for one node meanwhile goes in one."""

    def __init__(self) -> None:
        self._owed: dict[Session, dict[str, None]] = {}
        self._is_resting = False

    def bring(self, news: dict[Session, dict[str, None]]) -> None:
        for session, allocation_ids in news.items():
            self._owed.setdefault(session, {}).update(allocation_ids)
        if not self._is_resting:
            self._make_round()

    def _make_round(self) -> None:
        for session in list(islice(self._owed, _NODES_PER_ROUND)):
            session.push_assignments(self._owed.pop(session))
        self._is_resting = bool(self._owed)
        if self._is_resting:
            asyncio.get_running_loop().call_later(_REST_SECONDS, self._make_round)
