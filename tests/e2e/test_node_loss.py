"""Nodes that stay away past their heartbeat, that are not who they say, or whose clock is wrong."""

import os
import shutil
import signal
import time
from datetime import datetime, timedelta

import pytest

from tests.harness.catalog import allocation, endpoints, serving, settle
from tests.harness.consul_face import QUICK_HEARTBEAT
from tests.harness.hosts import cluster_of_hosts
from tests.harness.jobs import SECOND
from tests.harness.outages import host_job
from tests.harness.waiting import consistently, eventually

pytestmark = pytest.mark.lengthy

HOUR = 3600 * SECOND
SHORT_HEARTBEAT = {"min_heartbeat_ttl": "4s", "heartbeat_grace": "4s"}
QUICK_STOPS = {"drain_delay": "100ms"}
DISCONNECTS = {
    "plain": None,
    "expiring": {"LostAfter": SECOND},
    "single": {"LostAfter": HOUR, "Replace": False},
    "original": {"LostAfter": HOUR, "Reconcile": "keep_original"},
    "replacement": {"LostAfter": HOUR, "Reconcile": "keep_replacement"},
    "longest": {"LostAfter": HOUR, "Reconcile": "longest_running"},
    "best": {"LostAfter": HOUR, "Reconcile": "best_score"},
    "stopping": {"StopOnClientAfter": SECOND},
}


def add_node(cluster, name):
    node = cluster.add(name, client=QUICK_STOPS).start()
    eventually(lambda: cluster.record_of(node))
    return node


def test_each_disconnect_block_through_a_partition_and_its_end(tmp_path):
    with cluster_of_hosts(tmp_path, nodes=1, server=SHORT_HEARTBEAT, client=QUICK_STOPS) as cluster:
        server, (first,) = cluster.server, cluster.nodes
        for name, block in DISCONNECTS.items():
            server.run(host_job(name, Disconnect=block))
        before = {name: settle(cluster, server, 1, name)[0] for name in DISCONNECTS}
        second = add_node(cluster, "second")

        def statuses(*names):
            return {allocation(server, before[name].allocation_id)["ClientStatus"] for name in names}

        cluster.isolate(first)
        eventually(lambda: statuses("plain", "expiring", "stopping") == {"lost"}, timeout=60)
        eventually(lambda: statuses("single", "original", "replacement", "longest", "best") == {"unknown"})
        assert cluster.record_of(first)["Status"] == "disconnected"
        for name in DISCONNECTS.keys() - {"single"}:
            ((key, _),) = eventually(lambda name=name: endpoints(server, name))
            assert [each.allocation_id for each in cluster.tasks_on(second, name)] == [key]
        assert (endpoints(server, "single"), serving(cluster, "single")) == ([], [before["single"]])
        unstopped = set(before.values()) - {before["stopping"]}
        eventually(lambda: set(cluster.tasks_on(first)) == unstopped, timeout=60)

        cluster.heal()
        eventually(lambda: cluster.record_of(first)["Status"] == "ready", timeout=60)
        kept = {name for name in DISCONNECTS if settle(cluster, server, 1, name) == [before[name]]}
        assert kept - {"best"} == {"single", "original", "longest"}
        eventually(lambda: statuses(*kept) == {"running"})


def test_a_replacement_on_another_node_starts_once_its_predecessor_has_ended_or_is_lost(tmp_path):
    with cluster_of_hosts(tmp_path, nodes=1, server={"min_heartbeat_ttl": "10m"}) as cluster:
        server, (first,) = cluster.server, cluster.nodes
        for name in ("ending", "lost"):
            server.run(host_job(name, ShutdownDelay=HOUR))
        before = {name: settle(cluster, server, 1, name)[0] for name in ("ending", "lost")}
        second = add_node(cluster, "second")
        server.api.post(
            f"/v1/node/{cluster.record_of(first)['ID']}/eligibility", {"Eligibility": "ineligible"}
        )
        for each in before.values():
            server.api.post(f"/v1/allocation/{each.allocation_id}/stop")

        def waiting():
            placed = server.api.get(f"/v1/node/{cluster.record_of(second)['ID']}/allocations")
            return [each["ClientStatus"] for each in placed if each.get("TaskStates")]

        eventually(lambda: waiting() == ["pending"] * 2)
        consistently(lambda: not cluster.tasks_on(second), 1)
        os.kill(before["ending"].pid, signal.SIGKILL)
        assert settle(cluster, server, 1, "ending") == cluster.tasks_on(second)

        first.power_off()
        server.config["server"] |= QUICK_HEARTBEAT
        server.kill()
        server.start()
        eventually(lambda: cluster.tasks_on(second, "lost"), timeout=60)
        assert allocation(server, before["lost"].allocation_id)["ClientStatus"] == "lost"


def test_a_copy_of_a_node_and_a_node_of_another_cluster_are_refused_by_name(tmp_path):
    with cluster_of_hosts(tmp_path, nodes=1) as cluster:
        server, (node,) = cluster.server, cluster.nodes
        node.stop()
        copy = cluster.add("copy", client={})
        shutil.copytree(node.data / "node", copy.data / "node")
        node.start()
        server.run(host_job())
        before, node_id = settle(cluster, server, 1), cluster.record_of(node)["ID"]
        stranger = cluster.add("stranger", server={}, client={"servers": []}).start()
        eventually(lambda: stranger.api.get("/v1/nodes"))
        eventually(lambda: "Connected to a server" in stranger.log.read_text())
        stranger.stop()
        del stranger.config["server"]
        stranger.config["client"]["servers"] = [server.address]

        refusals = {
            copy: f'node "copy" has the id {node_id} of node "node1"',
            stranger: 'node "stranger" is of cluster ',
        }
        for agent in refusals:
            agent.spawn()
        for agent, words in refusals.items():
            for log in (agent.log, server.log):
                eventually(lambda log=log, words=words: words in log.read_text(), timeout=60)
        assert [each["Name"] for each in server.api.get("/v1/nodes")] == ["node1"]
        assert settle(cluster, server, 1) == before


WRONG_CLOCK = """
import time
true_ns = time.time_ns
time.time_ns = lambda: true_ns() + {years} * 365 * 86400 * 10**9
time.time = lambda: time.time_ns() / 1e9
"""


def test_clocks_that_are_ten_years_wrong_change_nothing(tmp_path):
    with cluster_of_hosts(tmp_path, nodes=0) as cluster:
        server = cluster.server
        for name, years in (("ahead", 10), ("behind", -10)):
            (folder := tmp_path / f"{name}-clock").mkdir()
            (folder / "sitecustomize.py").write_text(WRONG_CLOCK.format(years=years))
            node = cluster.add(name, client=QUICK_STOPS)
            node.environment["PYTHONPATH"] = str(folder)
            node.spawn()
        eventually(lambda: len(server.api.get("/v1/nodes")) == 2, timeout=60)
        document = host_job(
            Count=2,
            Constraints=[{"Operand": "distinct_hosts"}],
            Update={"MaxParallel": 1, "MinHealthyTime": SECOND},
            RestartPolicy={"Attempts": 0, "Mode": "fail"},
            ReschedulePolicy={"Unlimited": True, "Delay": 5 * SECOND, "DelayFunction": "constant"},
        )

        def roll_out(version):
            server.run(document | {"Meta": {"version": str(version)}})

            def is_done():
                found = server.api.get("/v1/job/web/deployment")
                return found and (found["JobVersion"], found["Status"]) == (version, "successful")

            eventually(is_done, timeout=60)
            return settle(cluster, server, 2)

        roll_out(0)
        processes = roll_out(1)
        records = [allocation(server, each.allocation_id) for each in processes]
        starts = sorted(datetime.fromisoformat(each["TaskStates"]["web"]["StartedAt"]) for each in records)
        assert starts[1] - starts[0] > timedelta(days=19 * 365), "the clocks are not wrong"
        earlier, later = sorted(each["CreateTime"] for each in records)
        assert later - earlier >= SECOND, "min_healthy_time was cut short"

        failure_time = time.time_ns()
        for each in processes:
            os.kill(each.pid, signal.SIGKILL)
        eventually(lambda: set(processes).isdisjoint(cluster.tasks()))
        for each in settle(cluster, server, 2):
            assert allocation(server, each.allocation_id)["CreateTime"] >= failure_time + 5 * SECOND
        for node in cluster.nodes:
            events = server.api.get(f"/v1/node/{cluster.record_of(node)['ID']}")["Events"]
            assert [each["Message"] for each in events] == ["Node registered"]
