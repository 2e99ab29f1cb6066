"""Has a leader write a state to real etcd: a checkpoint, a write in several parts, and a deletion."""

import asyncio
from contextlib import asynccontextmanager
from unittest.mock import patch

from muster.host.runtime import SystemRuntime
from muster.model.peer import Peer
from muster.server.replica import Replica
from muster.store.etcd import log, upkeep
from muster.store.etcd.api import under
from muster.store.etcd.client import GrpcEtcd
from muster.store.etcd.council import EtcdCouncil
from muster.store.store import Row
from muster.text.duration import MINUTE
from tests.harness.etcd import real_etcd

PREFIX = "/muster"
ALPHA = Peer(
    name="alpha",
    datacenter="dc1",
    version="0.1.0",
    rpc_address="192.0.2.1:4647",
    http_address="192.0.2.1:4646",
)
_PART_BYTES = 512  # With the real size, a write in parts would make a large fixture.
_DELETED = Row("key_values", '"draft"', b'{"key":"draft","create_index":1,"modify_index":1}')


def keys_in_etcd(folder, snapshot):
    with (
        real_etcd(folder) as etcd,
        patch.object(log, "PART_BYTES", _PART_BYTES),
        patch.object(upkeep, "PART_BYTES", 4 * _PART_BYTES),
    ):
        return asyncio.run(_write(etcd.settings(), snapshot.header.index, list(snapshot.rows())))


async def _write(settings, index, rows):
    runtime, replica = SystemRuntime(), Replica()
    etcd = GrpcEtcd(settings, runtime.steady)
    council = EtcdCouncil(etcd, PREFIX, ALPHA, runtime)
    later = [row for row in rows if row.table in ("evaluations", "key_values", "table_indexes")]

    async def write(index, rows):
        await tenure.write(index, rows)
        replica.advance(index, rows)

    async def stored():
        return (await etcd.read(under(f"{PREFIX}/"), limit=0, patience=MINUTE)).values

    async with asyncio.timeout(60), background() as tasks:
        await council.start(replica, tasks)
        tenure = await council.elected()
        tasks.create_task(tenure.hold())
        await write(index - 2, [*(row for row in rows if row not in later), _DELETED])
        with patch.object(upkeep, "LEAST_LOG_BYTES", 0):
            while b'"sequence":1' not in (await stored()).get(f"{PREFIX}/base", b""):  # noqa: ASYNC110
                await asyncio.sleep(0.1)
        await write(index - 1, later)
        await write(index, [_DELETED._replace(value=None)])
        values = await stored()
    await etcd.close()
    return values


class _DoneError(Exception):
    pass


@asynccontextmanager
async def background():
    """A task group that cancels its tasks at the end of the block."""
    try:
        async with asyncio.TaskGroup() as tasks:
            yield tasks
            raise _DoneError
    except* _DoneError:
        pass
