"""The faults that the simulator's etcd can be told to have."""

import asyncio
import random

import pytest

from muster.store.etcd.api import EtcdError, NoSpaceError, Put, under
from muster.text.duration import SECOND
from tests.compat.etcd.tools import PATIENCE, change, loop_steady, values
from tests.sim.etcd import FakeEtcd


@pytest.mark.parametrize(
    ("switch", "at_timeout", "in_the_end"),
    [("is_cut_off", 0, 0), ("request_loss", 0, 0), ("reply_loss", 1, 1), ("late_writes", 0, 1)],
)
async def test_a_write_that_times_out(fake, switch, at_timeout, in_the_end):
    client = fake.client("one")
    setattr(client, switch, True)
    with pytest.raises(EtcdError, match="did not answer"):
        await change(client, Put("a", b""), patience=SECOND)
    assert len(fake.values) == at_timeout
    await asyncio.sleep(6)
    client.heal()
    assert len(await values(client, "a")) == in_the_end


async def test_a_write_outlives_its_caller(fake):
    writing = asyncio.create_task(change(fake.client("one"), Put("a", b"")))
    await asyncio.sleep(0)
    assert writing.cancel() and not fake.values
    await asyncio.sleep(1)
    assert fake.values == {"a": b""}


async def test_watches_break_or_fall_silent(fake):
    one, two = fake.client("one"), fake.client("two")
    broken, silent = one.watch(under("a")), two.watch(under("a"))
    await anext(broken), await anext(silent)
    one.break_watches()
    two.silence_watches()
    await change(one, Put("a", b""))
    with pytest.raises(EtcdError):
        await anext(broken)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(anext(silent), 600)
    assert not fake.watches


async def test_a_lease_starts_anew_after_an_outage(fake):
    client = fake.client("one")
    await change(client, Put("a", b"", (await client.grant(3 * SECOND, patience=PATIENCE)).id))
    fake.stop()
    await asyncio.sleep(60)
    fake.start()
    await asyncio.sleep(3)
    assert fake.values
    await asyncio.sleep(2)
    assert not fake.values


def test_the_write_that_crosses_the_quota_is_sometimes_made():
    outcomes = set()
    for seed in range(10):
        fake = FakeEtcd(loop_steady, random.Random(seed), quota=10)
        with pytest.raises(NoSpaceError):
            fake.transact({}, [Put("a", bytes(10))])
        outcomes.add(len(fake.values))
    assert outcomes == {0, 1}
