"""This server's lease, on which its membership and its leadership hang."""

from collections.abc import Callable
from contextlib import suppress

import msgspec
import structlog

from muster.host.runtime import Runtime, sleep
from muster.model.peer import Peer
from muster.store.etcd.api import Etcd, EtcdError, Lease
from muster.store.etcd.layout import FORMAT_VERSION, Seat
from muster.text.duration import MILLISECOND, SECOND

LEASE_TTL = 3 * SECOND
_RENEWAL_INTERVAL = 500 * MILLISECOND
_TRUSTED_PERCENT = 90  # etcd's clock may run faster than this one.
_LONGEST_LAG = 10 * SECOND  # A loop that is held up for longer hangs, and must make way.

log = structlog.get_logger()


class Membership:
    def __init__(self, etcd: Etcd, own: Peer, runtime: Runtime, on_change: Callable[[], None]) -> None:
        self._etcd, self._own, self._runtime, self._on_change = etcd, own, runtime, on_change
        self._pulsed = runtime.steady()
        self._has_given_up = False
        self.lease: Lease | None = None
        self.seat = b""  # What it stores under the lease. Empty without one.
        self.safe_until = 0  # By the steady clock. The lease cannot expire before.
        self.trouble = ""  # Why it has no lease.

    def pulse(self) -> None:
        self._pulsed = self._runtime.steady()

    async def run(self) -> None:
        while not self._has_given_up:
            try:
                await self._hold_a_lease()
            except EtcdError as error:
                self.trouble = str(error)
                await sleep(_RENEWAL_INTERVAL)

    async def give_up(self) -> None:
        self._has_given_up = True
        lease, self.lease, self.seat = self.lease, None, b""
        if lease:
            with suppress(EtcdError):
                await self._etcd.revoke(lease, patience=SECOND)

    async def _hold_a_lease(self) -> None:
        steady = self._runtime.steady
        asked_at = steady()
        lease = await self._etcd.grant(LEASE_TTL, patience=SECOND)
        if self._has_given_up:
            return

        def note_renewal(sent_at: int) -> None:
            if self.lease is lease:
                self.safe_until = sent_at + lease.ttl * _TRUSTED_PERCENT // 100

        def is_wanted() -> bool:
            return not self._has_given_up and steady() - self._pulsed < _LONGEST_LAG

        self.lease, self.trouble = lease, ""
        self.seat = msgspec.json.encode(Seat(peer=self._own, lease=lease.id, format=FORMAT_VERSION))
        note_renewal(asked_at)
        self._on_change()
        await self._etcd.keep_alive(lease, _RENEWAL_INTERVAL, is_wanted, note_renewal)
        if not self._has_given_up:
            log.warning("This server's lease in etcd has expired")
        self.lease, self.seat = None, b""
        self._on_change()
