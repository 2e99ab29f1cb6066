"""Real Traefik carries steady load, on default settings, while every instance is replaced."""

from contextlib import contextmanager

import pytest

from tests.harness.catalog import settle
from tests.harness.hosts import cluster_of_hosts
from tests.harness.processes import high_priority
from tests.harness.programs import require
from tests.harness.traffic import INSTANCES, roll_out, steady_traffic
from tests.harness.waiting import eventually

MANY = 200  # A quiet machine sends about a thousand.


@contextmanager
def loaded_cluster(folder, **client):
    """All instances start on the first of two nodes. Traefik has one second to spare, and must not starve."""
    require("traefik")
    with high_priority(), cluster_of_hosts(folder, nodes=2, client=client) as cluster:
        api, second = cluster.server.api, cluster.record_of(cluster.nodes[1])["ID"]
        api.put(f"/v1/node/{second}/eligibility", {"Eligibility": "ineligible"})
        with steady_traffic(folder, api) as traffic:
            api.put(f"/v1/node/{second}/eligibility", {"Eligibility": "eligible"})
            yield cluster, traffic
    print(traffic.summary())


def pids(cluster):
    return {each.pid for each in settle(cluster, cluster.server, INSTANCES)}


def assert_all_were_replaced_without_loss(traffic):
    assert not traffic.lost_without_a_stall, traffic.summary()
    assert traffic.total > MANY
    assert len({pid for _, pid in traffic.answers}) == 2 * INSTANCES


def test_a_rolling_update(tmp_path):
    with loaded_cluster(tmp_path) as (cluster, traffic):
        roll_out(cluster.server.api, "2")
        traffic.wait_for_all("2", pids(cluster))
    assert_all_were_replaced_without_loss(traffic)
    assert {version for version, _ in traffic.answers} == {"1", "2"}


def test_a_drain(tmp_path):
    with loaded_cluster(tmp_path) as (cluster, traffic):
        old, new = cluster.nodes
        cluster.server.api.put(f"/v1/node/{cluster.record_of(old)['ID']}/drain", {"DrainSpec": {}})
        eventually(lambda: cluster.record_of(old)["LastDrain"]["Status"] == "complete", 120, 0.1)
        assert cluster.tasks_on(old) == []
        traffic.wait_for_all("1", pids(cluster))
        assert len(cluster.tasks_on(new)) == INSTANCES
    assert_all_were_replaced_without_loss(traffic)


def test_alloc_restart(tmp_path):
    with loaded_cluster(tmp_path) as (cluster, traffic):
        for old in settle(cluster, cluster.server, INSTANCES):
            restart = cluster.server.cli("alloc", "restart", old.allocation_id)
            assert restart.returncode == 0, restart.stderr
            eventually(lambda old=old: old.pid not in {each.pid for each in cluster.tasks()}, interval=0.2)
            traffic.wait_for_all("1", pids(cluster))
    assert_all_were_replaced_without_loss(traffic)


@pytest.mark.slow
def test_without_drain_delay_the_same_update_does_lose_requests(tmp_path):
    with loaded_cluster(tmp_path, drain_delay="0s") as (cluster, traffic):
        roll_out(cluster.server.api, "2")
    assert set(traffic.lost) == {502}
