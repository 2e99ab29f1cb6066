"""What a fake etcd holds, and its rules. tests/compat/etcd/test_contract.py holds it to the real one's."""

import asyncio
import contextvars
from bisect import bisect_left, insort
from collections import deque

from muster.store.etcd.api import EtcdError, Lease, NoSpaceError, Page, Put, Span
from muster.text.duration import SECOND

MAX_OPERATIONS = 128
MAX_REQUEST_BYTES = 1536 << 10
_BYTES_PER_OPERATION = 32  # Of framing: a little more than etcd's.
_LEAST_TTL = 2 * SECOND
_ELECTION = SECOND  # A new leader of etcd adds this to every lease.


class EtcdStore:
    def __init__(self, random, quota):
        self.random = random
        self.quota = quota  # In bytes. It may be changed.
        self.values = {}
        self.revision = 1
        self.is_up = True
        self.has_alarm = False
        self.size_in_use = 0  # With the history.
        self.size = 0  # The file's, which counts for the quota and which only `defragment` shrinks.
        self.watches = {}  # A set, in a repeatable order.
        self._keys = []
        self._history = deque()  # The revision at which a value was replaced, and its size.
        self._leases, self._timers, self._lease_of = {}, {}, {}
        self._last_lease = 0
        self._context = contextvars.copy_context()

    def later(self, nanoseconds, callback, *arguments):
        """As etcd's own work, whichever server led to it."""
        loop = asyncio.get_running_loop()
        return loop.call_later(nanoseconds / SECOND, callback, *arguments, context=self._context)

    def stop(self):
        self.is_up = False
        for timer in self._timers.values():
            timer.cancel()
        for watch in self.watches:
            watch.end()

    def start(self):
        if not self.is_up:
            self.is_up = True
            for lease in self._leases.values():
                self._expire_after(lease, lease.ttl + _ELECTION)

    def defragment(self):
        self.size = self.size_in_use

    def disarm(self):
        self.has_alarm = False

    def read(self, span, limit):
        start, end = self._bounds(span)
        stop = min(end, start + limit) if limit else end
        return Page({key: self.values[key] for key in self._keys[start:stop]}, stop < end)

    def transact(self, expected, changes):
        puts = [change for change in changes if isinstance(change, Put)]
        cost = sum(_size(put.key, put.value) for put in puts)
        _check_limits(expected, changes, puts, cost)
        if not puts or self._has_space(cost):
            return self._apply(expected, changes, puts)
        # etcd checks twice. If only the second check fails, it makes the write and reports the error.
        if not self.has_alarm and self.random.randrange(2):
            self._apply(expected, changes, puts)
        raise self._alarm()

    def grant(self, ttl):
        if not self._has_space(_BYTES_PER_OPERATION):
            raise self._alarm()
        self._last_lease += 1
        lease = Lease(self._last_lease, max(_LEAST_TTL, -(-ttl // SECOND) * SECOND))
        self._leases[lease.id] = lease
        self.renew(lease)
        return lease

    def renew(self, lease):
        """False if it is gone."""
        if is_alive := lease.id in self._leases:
            self._expire_after(lease, lease.ttl)
        return is_alive

    def revoke(self, lease):
        if self._leases.pop(lease.id, None):
            self._timers.pop(lease.id).cancel()
            keys = [key for key, holder in self._lease_of.items() if holder == lease.id]
            self._apply({}, [Span(key, key + "\0") for key in keys], [])

    def compact(self, revision):
        if revision > self.revision:
            raise EtcdError("etcd failed: mvcc: required revision is a future revision")
        while self._history and self._history[0][0] <= revision:
            self.size_in_use -= self._history.popleft()[1]

    def _has_space(self, cost):
        return not self.has_alarm and self.size + cost < self.quota

    def _alarm(self):
        self.has_alarm = True
        return NoSpaceError("etcd is over its space quota and takes no writes")

    def _expire_after(self, lease, nanoseconds):
        if timer := self._timers.get(lease.id):
            timer.cancel()
        # etcd looks for expired leases twice a second.
        self._timers[lease.id] = self.later(
            nanoseconds + self.random.randrange(SECOND // 2), self.revoke, lease
        )

    def _apply(self, expected, changes, puts):
        if any(self.values.get(key) != value for key, value in expected.items()):
            return None
        if any(put.lease and put.lease not in self._leases for put in puts):
            raise EtcdError("etcd failed: requested lease not found")
        changed = []
        for change in changes:
            changed += self._put(change) if isinstance(change, Put) else self._delete(change)
        if changed:
            self.revision += 1
            self.size = max(self.size, self.size_in_use)
            for watch in self.watches:
                watch.notice(changed)
        return self.revision

    def _put(self, put):
        if put.key in self.values:
            self._retire(put.key)
        else:
            insort(self._keys, put.key)
        self.values[put.key] = put.value
        self.size_in_use += _size(put.key, put.value)
        if put.lease:
            self._lease_of[put.key] = put.lease
        return [put.key]

    def _delete(self, span):
        place = slice(*self._bounds(span))
        keys = self._keys[place]
        del self._keys[place]
        for key in keys:
            self._retire(key)
        return keys

    def _retire(self, key):
        self._history.append((self.revision + 1, _size(key, self.values.pop(key))))
        self._lease_of.pop(key, None)

    def _bounds(self, span):
        return bisect_left(self._keys, span.start), bisect_left(self._keys, span.end)


def _size(key, value):
    return len(key) + len(value or b"") + _BYTES_PER_OPERATION


def _check_limits(expected, changes, puts, cost):
    if max(len(expected), len(changes)) > MAX_OPERATIONS:
        raise EtcdError("etcd failed: too many operations in txn request")
    spans = [change for change in changes if isinstance(change, Span)]
    keys = {put.key for put in puts}
    if len(keys) < len(puts) or any(span.start <= key < span.end for span in spans for key in keys):
        raise EtcdError("etcd failed: duplicate key given in txn request")
    if cost + sum(_size(*each) for each in (*expected.items(), *spans)) > MAX_REQUEST_BYTES:
        raise EtcdError("etcd failed: request is too large")
