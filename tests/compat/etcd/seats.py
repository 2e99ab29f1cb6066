"""Councils with a dict for their state, run as a server runs one."""

import asyncio
import random
from contextlib import suppress

from muster.host.runtime import SystemRuntime
from muster.model.peer import Peer
from muster.store.etcd.api import EtcdError, Put
from muster.store.etcd.council import EtcdCouncil
from muster.store.store import Row
from tests.compat.etcd.tools import loop_steady, soon

_noise = random.Random(1)


def noise(name, count=1, size=10):
    """Rows that gzip cannot shrink. A stored value has no tab and no line break."""
    printable = bytes.maketrans(b"\t\r\n", b"trn")
    return [
        Row("t", f"{name}{number}", _noise.randbytes(size).translate(printable)) for number in range(count)
    ]


class DictCopy:
    def __init__(self):
        self.index, self.rows = 0, {}
        self.replacements = 0
        self.sizes = set()  # Each number of rows that it has ever had.

    def replace(self, index, rows):
        self.rows = {}
        self.replacements += 1
        self.advance(index, rows)

    def advance(self, index, rows):
        assert index > self.index
        self.index = index
        self.rows = {
            key: row for key, row in (self.rows | {row.key: row for row in rows}).items() if row.value
        }
        self.sizes.add(len(self.rows))

    def contents(self):
        return self.index, iter(list(self.rows.values()))


class Tapped:
    """An `Etcd` whose transactions a test can step into, and which it can cut off."""

    def __init__(self, etcd):
        self.etcd = etcd
        self.tap = None  # Gets the keys that are put and the call, and stands in for the call.
        self.is_away = False

    def __getattr__(self, name):
        return getattr(self.etcd, name)

    async def read(self, span, **options):
        if self.is_away:
            raise EtcdError("it is away")
        return await self.etcd.read(span, **options)

    async def transact(self, expected, changes, **options):
        def call():
            return self.etcd.transact(expected, changes, **options)

        keys = " ".join(change.key for change in changes if isinstance(change, Put))
        return await (self.tap(keys, call) if self.tap else call())


class Server:
    def __init__(self, name, etcd, prefix, runtime, address=None, compacts=True, **settings):
        own = Peer(
            name=name, datacenter="dc1", version="1", rpc_address=address or name, http_address="", **settings
        )
        self.name, self.etcd, self.copy = name, Tapped(etcd), DictCopy()
        self.council = EtcdCouncil(self.etcd, prefix, own, runtime, compacts=compacts)
        self.tenure, self.tenures = None, 0
        self.task = asyncio.create_task(self._run())

    @property
    def leads(self):
        return bool(self.tenure and self.tenure.is_certain)

    async def write(self, rows, tenure=None):
        index = self.copy.index + 1
        await (tenure or self.tenure).write(index, rows)
        self.copy.advance(index, rows)

    async def crash(self):
        """Raises what it has died of, if it has."""
        self.task.cancel()
        with suppress(asyncio.CancelledError):
            await self.task

    async def stop(self):
        await self.crash()
        await self.council.close()

    async def _run(self):
        async with asyncio.TaskGroup() as tasks:
            await self.council.start(self.copy, tasks)
            while True:
                self.tenure = await self.council.elected()
                self.tenures += 1
                try:
                    await self.tenure.hold()
                finally:
                    self.tenure = None


class Servers:
    """`new_client` gives each an `Etcd`."""

    def __init__(self, new_client, prefix, cleanup, *, is_virtual=False):
        self.new_client, self.prefix, self._cleanup = new_client, prefix, cleanup
        self.all = []
        self._runtime = SystemRuntime()
        if is_virtual:
            self._runtime.steady, self._runtime.random = loop_steady, random.Random(1)

    def add(self, name=None, **options):
        server = Server(name or f"s{len(self.all)}", self.new_client(), self.prefix, self._runtime, **options)
        self._cleanup.push_async_callback(self._end, server)
        self.all.append(server)
        return server

    def forget(self, server):
        self.all.remove(server)

    async def _end(self, server):
        if server in self.all:
            await server.crash()

    async def start(self, count, **options):
        """The leader comes first."""
        started = [self.add(**options) for _ in range(count)]
        leader = await self.leader()
        return sorted(started, key=lambda server: server is not leader)

    async def leader(self):
        (leader,) = await soon(lambda: [server for server in self.all if server.leads])
        return leader

    async def write(self, rows):
        """Until it is acknowledged, as a real etcd on a busy machine may take too long."""

        async def attempt():
            await (await self.leader()).write(rows)
            return True

        await soon(attempt)

    async def hold(self, rows):
        """Waits until each that runs has just these rows, and so has a new one that reads them from etcd."""
        newcomer, wanted = self.add(), {row.key: row for row in rows}
        await soon(lambda: all(each.copy.rows == wanted for each in self.all if not each.task.done()))
        await newcomer.stop()
        assert newcomer.copy.rows == wanted
