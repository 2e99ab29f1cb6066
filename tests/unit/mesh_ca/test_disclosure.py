"""Which node is told what of the mesh, and how fast."""

import asyncio
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from muster.control.cluster import declare_acls
from muster.identity.mesh_certificates import PrivateKey
from muster.model.access import Bearer, OwnAgent
from muster.model.mesh_query import CallersQuery, LeafQuery, RootsQuery, SignedLeaf, UpstreamQuery
from muster.model.node import BRIDGE
from muster.model.secret_query import Withheld
from muster.server.answering import Answering
from muster.server.audience import Audience
from muster.server.ca_keeper import LEAVES_AT_ONCE, PROXY_LEAVES_PER_SECOND
from muster.server.disclosure import Disclosure, may_pass_unnoticed
from muster.server.mesh_disclosure import answer_from_ca, refusal
from muster.state.changes import Changes
from muster.text.duration import HOUR, MILLISECOND
from tests.harness.mesh import mesh_job
from tests.unit.control.world import World, profile
from tests.unit.mesh_ca.keeping import told


def placed(has_acls):
    world = World(profile(drivers=("raw_exec", "haproxy", BRIDGE)))
    world.decide(declare_acls, has_acls=has_acls)
    world.run(mesh_job("web", upstream="db"))
    (allocation,) = world.live()
    proxy = allocation.assignment.workload("connect-proxy-web")

    def is_told(query, node="n1", **reader):
        return refusal(world.state, node, replace(proxy, **reader), query) is None

    return SimpleNamespace(world=world, allocation=allocation, is_told=is_told)


@pytest.mark.parametrize("has_acls", [False, True])
def test_a_leaf_is_only_for_the_proxy_of_that_service_on_its_node_while_it_runs(has_acls):
    site = placed(has_acls)
    own = LeafQuery(site.allocation.key, "web", b"")
    assert site.is_told(own)
    for wrong in ({"node": "n2"}, {"task": "app"}, {"job_id": "db"}, {"group": "x"}, {"namespace": "x"}):
        assert not site.is_told(own, **wrong)
    for wrong in ({"service": "db"}, {"service": "*"}, {"service": "we"}, {"allocation_id": "other"}):
        assert not site.is_told(replace(own, **wrong))
    for reader in (OwnAgent(), Bearer("")):
        assert refusal(site.world.state, "n1", reader, own)
        assert not refusal(site.world.state, "n1", reader, RootsQuery())
    site.world.report(site.allocation, "complete")
    assert not site.is_told(own)


def test_under_acls_a_proxy_learns_only_of_its_own_upstreams_and_callers():
    site = placed(has_acls=True)
    queries = (UpstreamQuery("db"), CallersQuery("web"), UpstreamQuery("web"), CallersQuery("db"))
    assert list(map(site.is_told, queries)) == [True, True, False, False]
    assert not any(site.is_told(each, node="n2") or site.is_told(each, task="app") for each in queries)


@told
async def test_a_crowd_is_signed_for_in_small_parts_and_asked_for_again(kept):
    query = LeafQuery("a", "web", PrivateKey.new(kept.leader.unguessable).public_der())

    def signed_after(nanoseconds):
        kept.leader.now += nanoseconds
        answers = [answer_from_ca(kept.state, kept.keeper, query) for _ in range(200)]
        assert isinstance(answers[-1][0], Withheld)
        assert may_pass_unnoticed(query, answers[-1])
        return sum(isinstance(each, SignedLeaf) for (each,) in answers)

    assert signed_after(HOUR) == LEAVES_AT_ONCE
    assert signed_after(0) == 0
    assert signed_after(50 * MILLISECOND) == PROXY_LEAVES_PER_SECOND // 20
    assert kept.keeper.programs.book() == 0


@told
async def test_a_crowd_is_served_without_a_heartbeat(kept):
    site, told_of = placed(has_acls=True), {}
    site.world.decide(lambda _state, _moment: Changes([kept.state.mesh_ca]))
    replica = SimpleNamespace(committed=site.world.state, catalog=site.world.catalog)
    link = SimpleNamespace(backlog=0, send=lambda message: told_of.update(message.answers))
    proxy = site.allocation.assignment.workload("connect-proxy-web")
    for _ in range(3):
        keys = (PrivateKey.new(kept.leader.unguessable).public_der() for _ in range(LEAVES_AT_ONCE + 1))
        disclosure = Disclosure(replica, None, kept.keeper, kept.leader, "n1")
        answering = Answering(link, replica, disclosure, Audience())
        answering.follow([(proxy, LeafQuery(site.allocation.key, "web", key)) for key in keys])
    serving = asyncio.create_task(kept.keeper.proxies.serve_line())
    async with asyncio.timeout(60):
        while not all(isinstance(each, SignedLeaf) for (each,) in told_of.values()):
            kept.leader.now += HOUR
            await asyncio.sleep(0.01)
    serving.cancel()
    assert len(told_of) == 3 * (LEAVES_AT_ONCE + 1)
