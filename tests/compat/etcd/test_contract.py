"""The same demands on real etcd and on the simulator's, so that what the simulator shows is true."""

import asyncio
import random
from contextlib import aclosing
from functools import partial

import pytest

from muster.store.etcd.api import EtcdError, NoSpaceError, Page, Put, Span, under
from muster.text.duration import MILLISECOND, SECOND
from tests.compat.etcd.tools import PATIENCE, change, loop_steady, soon, values
from tests.harness.etcd import real_etcd
from tests.sim.etcd import FakeEtcd

QUOTA = 4 << 20


@pytest.fixture(params=["fake", "real"])
def kind(request):
    return request.param


@pytest.fixture
def new_client(kind, request, connect):
    if kind == "fake":
        return partial(request.getfixturevalue("fake").client, "one")
    return partial(connect, request.getfixturevalue("shared_etcd").settings())


class OwnReal:
    """With the fake's names for what an operator does."""

    def __init__(self, cluster, connect):
        self.client = lambda _: connect(cluster.settings())
        self.stop, self.start = cluster.kill, cluster.start
        self.defragment = partial(cluster.ctl, "defrag")
        self.disarm = partial(cluster.ctl, "alarm", "disarm")


@pytest.fixture
def own(kind, tmp_path, connect):
    if kind == "fake":
        yield FakeEtcd(loop_steady, random.Random(1), quota=QUOTA)
    else:
        with real_etcd(tmp_path, quota=QUOTA) as cluster:
            yield OwnReal(cluster, connect)


async def test_a_read_is_in_order_and_in_pages(new_client, prefix):
    etcd, keys = new_client(), [f"{prefix}/{name}" for name in ("B", "a", "a/1", "é", "😀")]
    await change(etcd, *(Put(key, key.encode()) for key in [*reversed(keys), prefix, f"{prefix}0"]))
    read = partial(etcd.read, under(f"{prefix}/"), patience=PATIENCE)
    for limit, count, has_more in ((0, 5, False), (2, 2, True), (5, 5, False)):
        page = await read(limit=limit)
        assert list(page.values.items()) == [(key, key.encode()) for key in keys[:count]]
        assert page.has_more == has_more
    assert await etcd.read(Span(keys[0] + "\0", keys[1]), limit=1, patience=PATIENCE) == Page({}, False)


async def test_a_transaction_is_made_only_if_all_is_as_expected(new_client, prefix):
    etcd, (a, b, c) = new_client(), (f"{prefix}/{name}" for name in "abc")
    first = await change(etcd, Put(a, b"1"), Put(b, b""), expected={a: None})
    for unmet in ({a: None}, {a: b"2"}, {b: None}, {c: b""}, {a: b"1", b: b"1"}):
        assert await change(etcd, Put(c, b"no"), under(a), expected=unmet) is None
    assert await values(etcd, prefix) == {a: b"1", b: b""}
    second = await change(etcd, Put(c, b"3"), under(a), expected={a: b"1", b: b"", c: None})
    assert await values(etcd, prefix) == {b: b"", c: b"3"}
    assert await change(etcd, under(a), under(a), expected={a: None}) >= second > first


async def test_the_limits_of_a_transaction(new_client, prefix):
    etcd, puts = new_client(), [Put(f"{prefix}/{number}", b"") for number in range(129)]
    for changes, expected, cause in (
        (puts, {}, "too many operations"),
        ([], dict.fromkeys(put.key for put in puts), "too many operations"),
        ([puts[0], puts[0]], {prefix: b"unmet"}, "duplicate key"),
        ([under(prefix), puts[0]], {}, "duplicate key"),
        ([puts[0], Put(prefix, bytes(1536 << 10))], {}, "too large"),
        ([puts[0], Put(prefix, b"", lease=12345)], {}, "lease not found"),
    ):
        with pytest.raises(EtcdError, match=cause):
            await change(etcd, *changes, expected=expected)
    assert await values(etcd, prefix) == {}
    assert await change(etcd, *puts[:128], expected=dict.fromkeys(put.key for put in puts[:128]))
    large = {f"{prefix}/large/{number}": bytes(1535 << 10) for number in range(3)}
    for key, value in large.items():
        assert await change(etcd, Put(key, value))
    assert await values(etcd, f"{prefix}/large/") == large


async def test_a_watch_rings_when_it_is_made_and_after_puts_and_deletes(new_client, prefix):
    etcd = new_client()
    async with aclosing(new_client().watch(under(prefix))) as watch, asyncio.timeout(60):
        await anext(watch)
        for each in (Put(f"{prefix}/a", b""), under(prefix)):
            await change(etcd, each)
            await anext(watch)
        waiting = asyncio.ensure_future(anext(watch))
        await change(etcd, Put(f"/other{prefix}", b""))
        await values(etcd, prefix)
        assert waiting.cancel()
        await asyncio.wait([waiting])
        assert waiting.cancelled()


async def test_a_revoked_lease_takes_the_keys_that_it_still_holds(new_client, prefix):
    etcd, (a, b) = new_client(), (f"{prefix}/{name}" for name in "ab")
    lease, renewals = await etcd.grant(60 * SECOND, patience=PATIENCE), []
    await change(etcd, Put(a, b"", lease.id), Put(b, b"", lease.id))
    await change(etcd, Put(b, b"free"))
    keeping = asyncio.create_task(etcd.keep_alive(lease, 10 * MILLISECOND, lambda: True, renewals.append))
    await soon(lambda: len(renewals) >= 3)
    assert renewals == sorted(renewals)
    for _ in range(2):
        await etcd.revoke(lease, patience=PATIENCE)
    assert await values(etcd, prefix) == {b: b"free"}
    await asyncio.wait_for(keeping, 60)


async def test_a_lease_runs_out_when_it_is_not_wanted(new_client, prefix):
    etcd, renewals = new_client(), []
    lease = await etcd.grant(SECOND // 2, patience=PATIENCE)
    assert lease.ttl == 2 * SECOND
    keeping = asyncio.create_task(etcd.keep_alive(lease, 10 * MILLISECOND, lambda: False, renewals.append))

    async def is_gone():
        try:
            await change(etcd, Put(prefix, b"", lease.id))
        except EtcdError as error:
            return "lease not found" in str(error) and not await values(etcd, prefix)

    await soon(is_gone)
    assert not renewals
    assert keeping.cancel()


async def test_compaction_may_be_repeated_and_keeps_the_present(new_client, prefix):
    etcd = new_client()
    await change(etcd, Put(prefix, b"old"))
    revision = await change(etcd, Put(prefix, b"new"))
    for each in (revision, revision, revision - 1):
        await etcd.compact(each, patience=PATIENCE)
    with pytest.raises(EtcdError, match="future revision"):
        await etcd.compact(revision + 10**6, patience=PATIENCE)
    assert await values(etcd, prefix) == {prefix: b"new"}


async def test_an_outage_ends_watches_and_keeps_keys_and_leases(own):
    etcd, renewals = own.client("one"), []
    lease = await etcd.grant(60 * SECOND, patience=PATIENCE)
    await change(etcd, Put("a", b"1", lease.id))
    watch = etcd.watch(under("a"))
    await anext(watch)
    own.stop()
    with pytest.raises(EtcdError):
        await anext(watch)
    with pytest.raises(EtcdError, match="refused the connection"):
        await values(etcd, "a")
    keeping = asyncio.create_task(etcd.keep_alive(lease, SECOND, lambda: True, renewals.append))
    own.start()
    assert await values(etcd, "a") == {"a": b"1"}
    await soon(lambda: renewals)
    assert keeping.cancel()


async def test_over_its_quota_it_takes_all_but_puts_and_grants_until_it_is_cured(own):
    etcd, renewals, made = own.client("one"), [], 0
    lease = await etcd.grant(60 * SECOND, patience=PATIENCE)
    with pytest.raises(NoSpaceError):
        while made < 1000:
            await change(etcd, Put(f"fill/{made}", bytes(200_000)))
            made += 1
    assert len(await values(etcd, "fill/")) in (made, made + 1)

    for expected in ({}, {"a": b"unmet"}):
        with pytest.raises(NoSpaceError):
            await change(etcd, Put("a", b""), expected=expected)
    with pytest.raises(NoSpaceError):
        await etcd.grant(SECOND, patience=PATIENCE)
    keeping = asyncio.create_task(etcd.keep_alive(lease, SECOND, lambda: True, renewals.append))
    await soon(lambda: renewals)
    await etcd.revoke(lease, patience=PATIENCE)
    keeping.cancel()
    assert await change(etcd, expected={"a": None})
    await etcd.compact(await change(etcd, under("fill/"), expected={"a": None}), patience=PATIENCE)
    with pytest.raises(NoSpaceError):
        await change(etcd, Put("a", b""))

    async def cure():
        own.defragment()
        own.disarm()
        return await change(etcd, Put("a", b""))

    await soon(cure)  # Compaction goes on in the background.
