"""Hosts die and links fail in a cluster with default settings. Each test starts from a whole one."""

import os
import signal

import pytest

from tests.harness.catalog import listed
from tests.harness.consul_face import health
from tests.harness.hosts import RPC_PORT, cluster_of_hosts
from tests.harness.outages import lists_exactly, run_one_on_each, wait_until_whole
from tests.harness.waiting import consistently, eventually

pytestmark = pytest.mark.lengthy


@pytest.fixture(scope="module")
def hosts(tmp_path_factory):
    with cluster_of_hosts(tmp_path_factory.mktemp("hosts")) as cluster:
        run_one_on_each(cluster)
        yield cluster


@pytest.fixture
def cluster(hosts):
    wait_until_whole(hosts)
    yield hosts
    hosts.heal()
    for host in hosts.agents:
        if host.process.poll() is not None:
            host.power_on()
    wait_until_whole(hosts)


def wait_until_suspect(cluster, node):
    """Returns the reason, which shows that the node's heartbeat had not run out."""

    def reasons():
        instances = listed(cluster.server, query="?all=true")
        return [
            each["Reason"]
            for each in instances
            if (each["Address"], each["State"]) == (node.address, "suspect")
        ]

    (reason,) = eventually(reasons, timeout=60, interval=0.1)
    assert reason.startswith(f'its node "{node.name}" is silent, and {node.address}:')
    return reason


def index_of(cluster):
    return cluster.server.api.request("GET", "/v1/service/web?all=true").index


def test_a_dead_hosts_instance_leaves_every_ready_answer_while_its_node_is_still_ready(cluster):
    dead, *others = cluster.nodes
    lists_exactly(others[0], cluster.nodes)  # So that this agent follows the name.
    dead.power_off()
    reason = wait_until_suspect(cluster, dead)
    assert cluster.record_of(dead)["Status"] == "ready"
    lists_exactly(cluster.server, others)
    eventually(lambda: lists_exactly(others[0], others))
    (row,) = (each for each in health(cluster.server) if each["Node"]["Node"] == dead.name)
    assert [each["Output"] for each in row["Checks"] if each["Status"] == "critical"] == [reason]
    assert reason in cluster.server.cli("service", "info", "-all", "web").stdout


def test_agents_that_are_killed_frozen_or_cut_off_for_ten_seconds_unlist_nothing(cluster):
    killed, frozen, cut_off = cluster.nodes
    index = index_of(cluster)
    killed.kill()
    cluster.cut(cut_off, cluster.server, port=RPC_PORT)
    with frozen.frozen():
        consistently(lambda: lists_exactly(cluster.server, cluster.nodes), 10, interval=0.5)
        assert index_of(cluster) == index, "not even for a moment"


def test_a_task_that_dies_under_a_frozen_agent_is_suspect(cluster):
    frozen, *others = cluster.nodes
    (task,) = cluster.tasks_on(frozen)
    with frozen.frozen():
        os.kill(task.pid, signal.SIGKILL)
        assert wait_until_suspect(cluster, frozen).endswith("refuses connections")
        lists_exactly(cluster.server, others)


def test_one_way_partitions_unlist_and_heal(cluster):
    deaf, mute, other = cluster.nodes
    cluster.cut_one_way(cluster.server, deaf)
    cluster.cut_one_way(mute, cluster.server)
    for node in (deaf, mute):
        assert wait_until_suspect(cluster, node).endswith("does not answer")
    lists_exactly(cluster.server, [other])
    assert len(cluster.tasks()) == 3


def test_a_server_that_is_cut_off_from_all_doubts_itself_and_not_them(cluster):
    index, log = index_of(cluster), cluster.server.log
    doubts = log.read_text().count("the fault may be this server's")
    cluster.isolate(cluster.server)
    eventually(lambda: log.read_text().count("the fault may be this server's") > doubts)
    consistently(lambda: index_of(cluster) == index, 3, interval=0.2)
    cluster.heal()
    wait_until_whole(cluster)
    assert index_of(cluster) == index


def test_a_host_that_dies_while_the_server_is_away_is_found_when_it_is_back(cluster):
    dead, *others = cluster.nodes
    cluster.server.kill()
    dead.power_off()
    cluster.server.start()
    wait_until_suspect(cluster, dead)
    lists_exactly(cluster.server, others)
