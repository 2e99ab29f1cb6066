"""The servers that share one prefix in etcd: who is there, who leads, and how the others follow."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing, suppress

import structlog

from muster.host.runtime import Runtime, sleep, wait_and_clear
from muster.model.peer import Peer
from muster.store.council import Copy, Tenure
from muster.store.etcd.api import Etcd, EtcdError, Put
from muster.store.etcd.layout import FORMAT_VERSION, Head, Keys, Seat, decode, stored_head
from muster.store.etcd.log import Log
from muster.store.etcd.membership import Membership
from muster.store.etcd.seniority import Seniority
from muster.store.etcd.tenure import POLL_INTERVAL, EtcdTenure
from muster.store.etcd.upkeep import Upkeep
from muster.store.store import StoreError
from muster.text.duration import MILLISECOND, SECOND

_MOST_SERVERS = 1000
_REST_AFTER_READING = 20 * MILLISECOND  # So that a burst of writes is read in one go.

log = structlog.get_logger()


class EtcdCouncil:
    """A watch only says when to look. So one that is lost, or compacted away, costs half a second."""

    is_shared = True

    def __init__(
        self, etcd: Etcd, prefix: str, own: Peer, runtime: Runtime, *, compacts: bool = True
    ) -> None:
        self._etcd, self._keys, self._runtime, self._compacts = etcd, Keys(prefix), runtime, compacts
        self._bell = asyncio.Event()
        self._unheard_changes = 0
        self._membership = Membership(etcd, own, runtime, self._bell.set)
        self._current_at = runtime.steady()
        self._tenure: EtcdTenure | None = None
        self._seniority = Seniority(FORMAT_VERSION, runtime.steady)
        self.own = own
        self.members: tuple[Peer, ...] = ()
        self.leader: Peer | None = None
        self.trouble = ""
        self.on_change: Callable[[], None] = lambda: None

    @property
    def lag(self) -> int:
        return 0 if self._tenure and self._tenure.is_certain else self._runtime.steady() - self._current_at

    async def start(self, copy: Copy, tasks: asyncio.TaskGroup) -> None:
        self._log = Log(self._etcd, self._keys, copy, self._runtime)
        self._upkeep = Upkeep(self._etcd, self._keys, self._log, compacts=self._compacts)
        await self._follow_once()
        tasks.create_task(self._membership.run())

    async def elected(self) -> Tenure:
        self._tenure = None
        listening = asyncio.create_task(self._listen())
        try:
            while not await self._follow_once():
                await sleep(_REST_AFTER_READING)
                await wait_and_clear(self._bell, POLL_INTERVAL)
        finally:
            listening.cancel()
        self._tenure = EtcdTenure(self._log, self._membership, self._upkeep, self._still_leads, self._runtime)
        return self._tenure

    async def close(self) -> None:
        """Lets another server lead at once."""
        await self._membership.give_up()

    async def _follow_once(self) -> bool:
        """Whether this server leads, with a copy that holds every write."""
        keys, asked_at, before = self._keys, self._runtime.steady(), self._log.head
        try:
            values = await self._look()
            await self._log.catch_up(self._head_in(values))
            self._current_at = asked_at
            self._unheard_changes += self._log.head != before
            if values.get(keys.leader) != self._membership.seat:
                await self._stand(values)
        except EtcdError as error:
            self._seniority.note_trouble()
            self._note_trouble(str(error))
            return False
        self._note_trouble("")
        return values.get(keys.leader) == self._membership.seat

    async def _stand(self, values: dict[str, bytes]) -> None:
        """Joins, and takes the lead if it is free. The next look shows what came of it."""
        keys, lease, seat = self._keys, self._membership.lease, self._membership.seat
        if lease is None:
            if self._membership.trouble:
                raise EtcdError(self._membership.trouble)
            return
        member = keys.member(self.own.name)
        if values.get(member) != seat:
            for objection in filter(None, map(self.own.disagreement, self.members)):
                raise EtcdError(objection)
        expected: dict[str, bytes | None] = {member: values.get(member)}
        puts = []
        if member not in values:
            puts.append(Put(member, seat, lease.id))
        elif values[member] != seat:
            return  # This server's former lease has yet to expire.
        if keys.leader not in values and self._seniority.may_lead:
            expected |= {keys.leader: None, keys.head: stored_head(self._log.head)}
            puts += [Put(keys.leader, seat, lease.id), Put(keys.format, b"%d" % FORMAT_VERSION)]
        if puts:
            await self._etcd.transact(expected, puts, patience=SECOND)
            self._bell.set()

    async def _still_leads(self, seat: bytes) -> bool:
        """Not if the log holds a write that was taken for failed, or has lost one."""
        asked_at, before = self._runtime.steady(), self._log.head
        try:
            values = await self._look()
        except EtcdError as error:
            self._note_trouble(str(error))
            raise
        self._note_trouble("")
        if values.get(self._keys.leader) != seat or not self._log.accounts_for(self._head_in(values), before):
            return False
        self._current_at = max(self._current_at, asked_at)
        return True

    def _head_in(self, values: dict[str, bytes]) -> Head:
        return decode(self._keys.head, values.get(self._keys.head, b"{}"), Head)

    async def _look(self) -> dict[str, bytes]:
        keys = self._keys
        self._membership.pulse()
        values = (await self._etcd.read(keys.servers, limit=_MOST_SERVERS, patience=SECOND)).values
        if (found := decode(keys.format, values.get(keys.format, b"0"), int)) > FORMAT_VERSION:
            raise StoreError(
                f"etcd's key {keys.format} has format version {found}, and this Muster reads up to "
                f"{FORMAT_VERSION}; run the newer Muster that wrote it"
            )
        seated = (keys.leader, keys.member(""))
        seats = {key: decode(key, value, Seat) for key, value in values.items() if key.startswith(seated)}
        self._seniority.note(found, seats.values(), has_leader=keys.leader in seats)
        peers = {key: seat.peer for key, seat in seats.items()}
        leader = peers.pop(keys.leader, None)
        if (leader, members := tuple(peers.values())) != (self.leader, self.members):
            self.leader, self.members = leader, members
            self.on_change()
        return values

    async def _listen(self) -> None:
        while True:
            self._unheard_changes = 0
            watching = asyncio.create_task(self._ring_at_changes())
            try:
                # One change may be found before the watch has told of it. Several mean that it is lost.
                while not watching.done() and self._unheard_changes < 3:
                    await asyncio.wait([watching], timeout=2)
            finally:
                watching.cancel()
            await sleep(POLL_INTERVAL)

    async def _ring_at_changes(self) -> None:
        with suppress(EtcdError):
            async with aclosing(self._etcd.watch(self._keys.servers)) as changes:
                async for _ in changes:
                    self._unheard_changes = 0
                    self._bell.set()

    def _note_trouble(self, trouble: str) -> None:
        if trouble and not self.trouble:
            log.warning("Cannot work with etcd; tasks and stale reads go on", cause=trouble)
        elif self.trouble and not trouble:
            log.info("etcd works again")
        if trouble != self.trouble:
            self.trouble = trouble
            self.on_change()
