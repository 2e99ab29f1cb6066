"""A fake etcd on the loop's time, and each server's unreliable way to it."""

import asyncio

from muster.host.runtime import sleep
from muster.store.etcd.api import EtcdError
from muster.text.duration import MILLISECOND, SECOND
from tests.sim.etcd_store import EtcdStore

_RENEWAL_PATIENCE = 700 * MILLISECOND
_RENEWAL_PAUSE = 100 * MILLISECOND


class FakeEtcd(EtcdStore):
    """Besides `client`, a test may use `stop`, `start`, `quota`, `defragment`, `disarm` and `values`."""

    def __init__(self, steady, random, *, quota=2 << 30):
        super().__init__(random, quota)
        self._steady = steady

    def client(self, name, steady=None):
        """A new one at each call. `steady` is that server's own clock, if it has one."""
        return FakeClient(self, name, steady or self._steady)


class FakeClient:
    """An `Etcd`. Its public attributes are switches: times are nanoseconds, and chances from 0 to 1."""

    def __init__(self, etcd, name, steady):
        self.name = name
        self._etcd, self._steady = etcd, steady
        self.heal()

    def heal(self):
        """What is under way still lands, and a silent watch stays silent."""
        self.is_cut_off = False
        self.latency = MILLISECOND  # The most that a message takes, each way.
        self.request_loss = 0
        self.reply_loss = 0  # The call takes effect, and the caller times out.
        self.late_writes = 0  # The caller times out, and the write lands within `lateness` after that.
        self.lateness = 5 * SECOND

    def break_watches(self):
        for watch in self._etcd.watches:
            if watch.client is self:
                watch.end()

    def silence_watches(self):
        """Those that are open now, for ever."""
        for watch in self._etcd.watches:
            watch.is_silent |= watch.client is self

    async def read(self, span, *, limit, patience):
        return await self._call(patience, self._etcd.read, span, limit, may_be_late=False)

    async def transact(self, expected, changes, *, patience):
        return await self._call(patience, self._etcd.transact, dict(expected), tuple(changes))

    async def watch(self, span):
        if not self._etcd.is_up:
            await sleep(self._delay())
            raise _refused()
        watch = _Watch(self, span)
        self._etcd.watches[watch] = None
        try:
            while True:
                await watch.bell.wait()
                await sleep(self._delay())
                watch.bell.clear()
                if watch.has_ended:
                    raise EtcdError("etcd ended a watch")
                if not self.is_cut_off:
                    yield
        finally:
            del self._etcd.watches[watch]

    async def grant(self, ttl, *, patience):
        return await self._call(patience, self._etcd.grant, ttl)

    async def keep_alive(self, lease, interval, is_wanted, on_renewed):
        while True:
            sent = self._steady()
            try:
                if is_wanted():
                    if not await self._call(_RENEWAL_PATIENCE, self._etcd.renew, lease):
                        return
                    on_renewed(sent)
            except EtcdError:
                await sleep(_RENEWAL_PAUSE)
            else:
                await sleep(max(0, sent + interval - self._steady()))

    async def revoke(self, lease, *, patience):
        await self._call(patience, self._etcd.revoke, lease)

    async def compact(self, revision, *, patience):
        await self._call(patience, self._etcd.compact, revision)

    async def close(self):
        self.break_watches()

    def _call(self, patience, work, *arguments, may_be_late=True):
        """Once it is sent, a request lands whatever becomes of the caller."""
        etcd, reply = self._etcd, asyncio.get_running_loop().create_future()
        there, back = self._delay(), self._delay()
        if may_be_late and self._happens(self.late_writes):
            there += patience + etcd.random.randrange(self.lateness + 1)
        is_lost = self.is_cut_off or self._happens(self.request_loss)
        is_unanswered = is_lost or there + back >= patience or self._happens(self.reply_loss)

        def settle(outcome):
            if not reply.done():
                (reply.set_exception if isinstance(outcome, EtcdError) else reply.set_result)(outcome)

        def arrive():
            try:
                outcome = work(*arguments) if etcd.is_up else _refused()
            except EtcdError as error:
                outcome = error
            if not is_unanswered:
                etcd.later(back, settle, outcome)

        if not is_lost:
            etcd.later(there, arrive)
        if is_unanswered:
            etcd.later(patience, settle, EtcdError("etcd did not answer in time"))
        return reply

    def _delay(self):
        """Never nothing, so that a caller that loops lets virtual time pass."""
        return 1000 + self._etcd.random.randrange(self.latency + 1)

    def _happens(self, chance):
        return chance > 0 and self._etcd.random.getrandbits(32) < chance * 2**32


class _Watch:
    def __init__(self, client, span):
        self.client, self._span = client, span
        self.is_silent = self.has_ended = False
        self.bell = asyncio.Event()
        self.bell.set()  # The real one also yields when it has been made.

    def notice(self, keys):
        if not self.is_silent and any(self._span.start <= key < self._span.end for key in keys):
            self.bell.set()

    def end(self):
        if not self.is_silent:
            self.has_ended = True
            self.bell.set()


def _refused():
    return EtcdError("etcd refused the connection")
