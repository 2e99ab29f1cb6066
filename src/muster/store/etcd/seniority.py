"""Lets older servers lead while there are any, since they cannot read what a newer leader writes."""

from collections.abc import Callable, Iterable

import structlog

from muster.store.etcd.layout import Seat
from muster.text.duration import SECOND

GRACE = 2 * SECOND  # For an older server to take a new lease, after a stall or an outage of etcd.

log = structlog.get_logger()


class Seniority:
    def __init__(self, own_format: int, steady: Callable[[], int]) -> None:
        self._own_format, self._steady = own_format, steady
        self._older: list[str] = []
        self._alone_since: int | None = None
        self.may_lead = False

    def note(self, stored_format: int, seats: Iterable[Seat]) -> None:
        """With each look at etcd. The format is 0 until a server has led."""
        now, would_raise = self._steady(), stored_format < self._own_format
        older = sorted({each.peer.name for each in seats if would_raise and each.format < self._own_format})
        if older and older != self._older:
            log.info("This server will not lead until the older ones are upgraded", older=",".join(older))
        self._older = older
        if older:
            self._alone_since, self.may_lead = None, False
            return
        if self._alone_since is None:
            self._alone_since = now
        self.may_lead = not (would_raise and stored_format) or now - self._alone_since >= GRACE
