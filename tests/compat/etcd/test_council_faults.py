"""The faults that real etcd cannot be made to have on cue. These run on virtual time."""

import asyncio
import random
from contextlib import suppress
from itertools import count

import pytest

from muster.store.etcd import log, upkeep
from muster.store.etcd.api import EtcdError, NoSpaceError, under
from muster.store.etcd.log import FencedError
from muster.text.duration import SECOND
from tests.compat.etcd.seats import Servers, noise
from tests.compat.etcd.tools import soon

UNIT = 1 << 13  # Stands for a MiB.


@pytest.fixture(autouse=True)
def in_miniature(monkeypatch):
    monkeypatch.setattr(log, "PART_BYTES", UNIT // 2)
    monkeypatch.setattr(upkeep, "PART_BYTES", UNIT // 2)
    monkeypatch.setattr(upkeep, "LEAST_LOG_BYTES", UNIT)


@pytest.fixture
def servers(fake, cleanup):
    return Servers(lambda: fake.client("server"), "/m", cleanup, is_virtual=True)


class Delay:
    """A tap that times out the transactions that put such a key, and keeps them for later."""

    def __init__(self, server, sign):
        self._sign, self.calls = sign, []
        server.etcd.tap = self

    async def __call__(self, keys, call):
        if self._sign not in keys:
            return await call()
        self.calls.append(call)
        raise EtcdError("it timed out")


def stored(fake, sign):
    return [key for key in fake.values if sign in key]


async def test_a_write_whose_reply_is_lost_is_made_once_and_acknowledged(servers):
    leader, _ = await servers.start(2)

    async def lose_one_reply(keys, call):
        leader.etcd.tap = None
        await call()
        raise EtcdError("it timed out")

    leader.etcd.tap = lose_one_reply
    await leader.write(rows := noise("row"))
    await servers.hold(rows)
    assert (leader.copy.index, leader.tenures) == (1, 1)


async def test_a_failed_write_that_lands_late_ends_the_tenure_and_is_adopted(servers):
    leader, _ = await servers.start(2)
    delay = Delay(leader, "/seal")
    with pytest.raises(EtcdError, match="may or may not have been made"):
        await leader.write(rows := noise("late", 2, UNIT))
    assert await delay.calls[0]()
    await servers.hold(rows)
    await soon(lambda: leader.tenures == 2)


async def test_a_failed_write_cannot_land_after_the_next_which_removes_its_parts(servers, fake):
    leader, _ = await servers.start(2)
    delay = Delay(leader, "/seal")
    with pytest.raises(EtcdError):
        await leader.write(noise("late", 1, UNIT))
    leader.etcd.tap = None
    assert stored(fake, "/part-")
    await leader.write(rows := noise("next"))
    assert not await delay.calls[0]() and not stored(fake, "/part-")
    await servers.hold(rows)


async def test_a_write_that_fails_before_its_last_step_is_known_not_to_be_made(servers):
    (leader,) = await servers.start(1)
    Delay(leader, "/part-")
    with pytest.raises(EtcdError, match=r"^it timed out$"):
        await leader.write(noise("row", 1, UNIT))


async def test_over_the_quota_the_parts_that_cannot_be_sealed_are_removed(servers, fake):
    (leader,) = await servers.start(1)
    for sign in ("-000001", "/seal"):
        delay = Delay(leader, sign)
        with pytest.raises(EtcdError):
            await leader.write(rows := noise("row", 1, UNIT))
    leader.etcd.tap, fake.quota = None, 3 * UNIT
    with pytest.raises(NoSpaceError):
        await leader.write(noise("large", 3, UNIT))
    assert len(stored(fake, "/part-")) == 2
    fake.quota = 100 * UNIT
    fake.disarm()
    assert await delay.calls[0]()
    await servers.hold(rows)


async def test_a_checkpoint_that_lands_late_does_not_name_parts_that_the_next_has_deleted(servers, fake):
    (leader,) = await servers.start(1)
    await leader.write(noise("row", 2, UNIT))
    await soon(lambda: stored(fake, "/checkpoint/"))
    await asyncio.sleep(5)
    has_parts, late = False, []

    async def land_in_the_next_attempt(keys, call):
        nonlocal has_parts
        if "/checkpoint/" in keys and late:
            await late[0]()
            leader.task.cancel()
        has_parts |= "/checkpoint/" in keys
        if "/base" in keys and has_parts and not late:
            late.append(call)
            raise EtcdError("it timed out")
        return await call()

    leader.etcd.tap = land_in_the_next_attempt
    await leader.write(rows := noise("row", 3, UNIT))
    await soon(lambda: late)
    await leader.write(last := noise("last"))
    await soon(leader.task.done)
    await servers.hold(rows + last)


async def test_a_checkpoint_that_does_not_fit_is_removed_and_made_later(servers, fake):
    (leader,) = await servers.start(1)
    fake.quota = 3 * UNIT
    await leader.write(rows := noise("row", 2, UNIT))
    await soon(lambda: fake.has_alarm)
    await soon(lambda: not stored(fake, "/checkpoint/") and fake.size_in_use < 2.3 * UNIT)
    fake.quota = 10 * UNIT
    fake.disarm()
    await soon(lambda: len(stored(fake, "/checkpoint/")) == 5)
    await servers.hold(rows)


@pytest.mark.parametrize("seed", range(4))
async def test_the_write_that_crosses_the_quota_is_acknowledged_if_it_was_made(servers, fake, seed):
    leader, _ = await servers.start(2)
    fake.quota, fake.random, rows = UNIT, random.Random(seed), []
    with pytest.raises(NoSpaceError):
        for number in range(100):
            await leader.write(new := noise(f"{number}-", 1, 1000))
            rows += new
    await servers.hold(rows)
    assert leader.leads and leader.tenures == 1


async def test_a_silent_watch_is_made_up_for_and_then_replaced(servers, fake):
    leader, follower = await servers.start(2)
    await asyncio.sleep(1)
    follower.etcd.silence_watches()
    for number in range(10):
        await leader.write(noise(f"{number}-"))
        await asyncio.sleep(0.6)
        assert follower.copy.rows == leader.copy.rows
    assert [watch.is_silent for watch in fake.watches] == [False]


async def test_a_leader_that_is_cut_off_is_in_doubt_before_another_leads(servers):
    leader, follower = await servers.start(2)
    tenure = leader.tenure
    leader.etcd.etcd.is_cut_off = True
    await soon(lambda: follower.leads, seconds=5)
    assert not leader.leads and leader.council.trouble and leader.council.lag > 2 * SECOND
    await follower.write(rows := noise("row"))
    leader.etcd.heal()
    await servers.hold(rows)
    with pytest.raises(FencedError):
        await leader.write(noise("late"), tenure)


async def test_the_leader_outlasts_an_outage_of_etcd(servers, fake):
    leader, _ = await servers.start(2)
    fake.stop()
    await asyncio.sleep(60)
    assert not leader.leads
    fake.start()
    assert await servers.leader() is leader and leader.tenures == 1


async def test_a_server_that_has_closed_does_not_come_back(servers, fake):
    leader, follower = await servers.start(2)
    await leader.council.close()
    await asyncio.sleep(10)
    assert follower.leads and follower.council.members == (follower.council.own,)


async def test_a_name_that_is_taken_is_refused(servers):
    (leader,) = await servers.start(1)
    twin = servers.add(leader.name, address="elsewhere")
    await soon(lambda: twin.council.trouble == 'the server at s0 is also named "s0"')


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ({"region": "eu"}, 'has the region "eu", and server "s0" has "global"'),
        ({"consul_datacenter": "eu"}, 'has the Consul datacenter "eu", and server "s0" has "dc1"'),
    ],
)
async def test_a_server_whose_election_would_change_the_cluster_does_not_join(servers, setting, cause):
    (leader,) = await servers.start(1)
    odd = servers.add("odd", **setting)
    await soon(lambda: cause in odd.council.trouble)
    await asyncio.sleep(5)
    assert [each.name for each in leader.council.members] == ["s0"]


@pytest.mark.parametrize("writes", [0, 4])
async def test_a_server_does_not_follow_an_etcd_that_has_lost_writes(servers, fake, writes):
    (witness,) = await servers.start(1)
    witness.copy.index = 100
    await witness.write(rows := noise("row"))
    witness.etcd.is_away = bool(writes)
    fake.transact({}, [under("/m/")])
    newcomer = servers.add()
    for _ in range(writes):  # Past two checkpoints, so that the log no longer shows the break.
        await soon(lambda: newcomer.leads)
        await newcomer.write(noise("other", 1, 2 * UNIT))
        await asyncio.sleep(2)
    witness.etcd.is_away = False
    await soon(lambda: "has lost writes" in witness.council.trouble)
    assert list(witness.copy.rows.values()) == rows and not witness.leads


async def test_the_leader_notices_that_etcd_was_set_back(servers, fake):
    (leader,) = await servers.start(1)
    await leader.write(noise("one"))
    former = fake.values["/m/servers/head"]
    await leader.write(noise("two"))
    fake.values["/m/servers/head"] = former
    await soon(lambda: "has lost writes" in leader.council.trouble and not leader.leads)


@pytest.mark.parametrize("compacts", [True, False])
async def test_history_is_dropped_only_if_that_is_wanted(servers, fake, compacts):
    (leader,) = await servers.start(1, compacts=compacts)
    for _ in range(8):
        await leader.write(noise("same", 1, UNIT))
        await asyncio.sleep(2)
    assert (fake.size_in_use < 7 * UNIT) == compacts


@pytest.mark.parametrize("seed", range(3))
async def test_no_mix_of_faults_loses_an_acknowledged_write(servers, fake, seed):
    fake.random = dice = random.Random(seed)
    running, acknowledged, numbers = await servers.start(3), set(), count()

    async def write_for_ever():
        for number in numbers:
            await asyncio.sleep(dice.random())
            for server in [each for each in running if each.leads]:
                with suppress(EtcdError):
                    await server.write(noise(f"{number}-") + noise("bulk", 1, dice.randrange(1, 2 * UNIT)))
                    acknowledged.add(f"{number}-0")

    writing = asyncio.create_task(write_for_ever())
    for _ in range(40):
        client, fault = dice.choice(running).etcd.etcd, dice.randrange(10)
        if fault < 4:
            setattr(
                client, ("request_loss", "reply_loss", "late_writes", "late_writes")[fault], dice.random()
            )
            client.lateness = dice.choice((1, 30)) * SECOND
        elif fault == 4:
            fake.quota = fake.size + UNIT
        elif fault == 5:
            writing.cancel()
            await running.pop(dice.randrange(3)).crash()
            running.append(servers.add())
            writing = asyncio.create_task(write_for_ever())
        else:
            client.heal()
            fake.quota = 1 << 30
            fake.disarm()
        await asyncio.sleep(dice.random() * 4)
        assert sum(each.leads for each in running) <= 1
    writing.cancel()
    fake.quota = 1 << 30
    fake.disarm()
    for server in running:
        server.etcd.heal()
    await asyncio.sleep(40)
    rows = (await servers.leader()).copy.rows
    assert acknowledged and acknowledged <= rows.keys()
    await servers.hold(rows.values())
