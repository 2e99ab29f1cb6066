"""Lets older servers lead while there are any, since they cannot read what a newer leader writes."""

from collections.abc import Callable, Collection

import structlog

from muster.store.etcd.layout import Seat
from muster.text.duration import SECOND

GRACE_AT_START = 2 * SECOND  # For an older server that starts at the same time.
GRACE_AFTER_LAPSE = 10 * SECOND  # For one that has lost its lease to take another.
LEADERLESS_PATIENCE = 30 * SECOND  # With older ones that keep their leases and do not lead.
_LONGEST_GAP = SECOND  # Between two looks. What held this server up for longer may have held up the others.

log = structlog.get_logger()


class Seniority:
    """Its times are on a clock that runs only while this server watches etcd."""

    def __init__(self, own_format: int, steady: Callable[[], int]) -> None:
        self._own_format, self._steady = own_format, steady
        self._looked_at: int | None = None
        self._now = self._leaderless_since = 0
        self._last_seen: dict[str, int] = {}  # The older servers, by name.
        self.may_lead = False

    def note(self, stored_format: int, seats: Collection[Seat], *, has_leader: bool) -> None:
        """With each look at etcd. The format is 0 until a server has led."""
        if stored_format >= self._own_format:
            self.may_lead = True
            return
        self._tick()
        if has_leader:
            self._leaderless_since = self._now
        awaited = self._awaited(seats)
        if not awaited:
            self.may_lead = not stored_format or self._now >= GRACE_AT_START
            return
        is_overdue = self._now - self._leaderless_since >= LEADERLESS_PATIENCE
        if is_overdue and not self.may_lead:
            log.warning("No older server takes the lead, so this one stands", older=",".join(awaited))
        self.may_lead = is_overdue

    def note_trouble(self) -> None:
        """The older servers are not to blame for an etcd that takes no writes."""
        self._leaderless_since = self._now

    def _tick(self) -> None:
        steady = self._steady()
        if self._looked_at is not None:
            self._now += min(steady - self._looked_at, _LONGEST_GAP)
        self._looked_at = steady

    def _awaited(self, seats: Collection[Seat]) -> list[str]:
        """Those that are older, or were so a moment ago and have not come back upgraded."""
        older = {each.peer.name for each in seats if each.format < self._own_format}
        if older - self._last_seen.keys():
            names = ",".join(sorted(older))
            log.info("This server will not lead until the older ones are upgraded", older=names)
        seated = {each.peer.name for each in seats}
        absent = {
            name: seen
            for name, seen in self._last_seen.items()
            if name not in seated and self._now - seen < GRACE_AFTER_LAPSE
        }
        self._last_seen = absent | dict.fromkeys(older, self._now)
        return sorted(self._last_seen)
