"""Restores, judged by the processes that the operating system reports."""

import json
import os
import re
import shutil
import stat

import pytest

from tests.harness.catalog import endpoints, local_file, settle
from tests.harness.etcd import real_etcd
from tests.harness.jobs import group, job, service, web_job, web_task
from tests.harness.waiting import consistently, eventually

pytestmark = pytest.mark.lengthy

SNAPSHOT = "/v1/operator/snapshot"
PATIENT = {"min_heartbeat_ttl": "10m"}


def operator(agent, *arguments, code=0, **options):
    result = agent.cli("operator", "snapshot", *arguments, **options)
    assert result.returncode == code, result.stdout + result.stderr
    return result.stdout + result.stderr


def review(agent):
    """Once every node has been heard."""

    def complete():
        reply = agent.api.request("GET", f"{SNAPSHOT}/review")
        return reply.status == 200 and not reply.json["AbsentNodes"] and reply.json

    return eventually(complete)


def changes(agent):
    counts = ("Adopted", "Stop", "Start", "Replace", "UpdateInPlace")
    return {each["Job"]: {key: each[key] for key in counts if each[key]} for each in review(agent)["Jobs"]}


def pids(cluster):
    return {each.pid for each in cluster.tasks()}


def put_key(agent, name, value):
    assert agent.consul.put(f"/v1/kv/{name}", value)


def configured_job():
    template = {"EmbeddedTmpl": '{{ key "color" }}', "DestPath": "local/color", "Splay": 0}
    return job(group(web_task(Templates=[template]), Services=[service()]))


def test_a_restore_in_place_touches_no_task_until_it_is_confirmed(cluster, tmp_path):
    server = cluster.start_server(**PATIENT)
    node, file = cluster.start_node(server), tmp_path / "backup.snap"
    put_key(server, "color", b"red")
    server.run(configured_job())
    server.run(web_job("stopped"))
    settle(cluster, server, 1)
    settle(cluster, server, 1, "stopped")
    operator(node, "save", file)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    tables = json.loads(operator(node, "inspect", "-json", file))["Tables"]
    assert [each["Count"] for each in tables if each["Table"] == "allocations"] == [2]

    (red,) = cluster.tasks("web")
    put_key(server, "color", b"blue")
    server.api.delete("/v1/job/stopped")
    for name in ("kept", "dropped"):
        server.run(web_job(name))
        settle(cluster, server, 1, name)
    eventually(lambda: red not in cluster.tasks("web"))
    (blue,) = settle(cluster, server, 1)
    eventually(lambda: not cluster.tasks("stopped"))
    before, index = pids(cluster), server.api.request("GET", "/v1/service/web").index

    damaged = server.api.request("PUT", SNAPSHOT, file.read_bytes()[:-1])
    assert (damaged.status, "truncated" in damaged.text) == (400, True)
    assert server.api.request("GET", f"{SNAPSHOT}/review").status == 409

    shown = operator(node, "restore", file)  # The restore ends the connection that it comes over.
    assert re.search(r"dropped +default +1 +1 +0 +0 +0 +false", shown)
    assert server.api.request("GET", "/v1/service/web").index > index
    assert server.consul.request("GET", "/v1/kv/color?raw").body == b"red"
    unwanted = {"Adopted": 1, "Stop": 1}
    assert changes(server) == {"dropped": unwanted, "kept": unwanted, "stopped": {"Start": 1}}

    server.kill()
    server.start()
    eventually(lambda: node.api.request("GET", "/v1/nodes").status == 200)
    ran = node.cli("job", "run", "-json", "-", input=json.dumps({"Job": web_job("kept")}))
    assert (ran.returncode, "Scheduling is held" in ran.stdout) == (2, True)
    assert server.api.request("PUT", "/v1/system/gc").status == 409
    consistently(lambda: pids(cluster) == before, 1)
    assert local_file(node, blue.allocation_id, "color").read_text() == "blue"
    assert all(endpoints(server, name) for name in ("web", "kept", "dropped"))
    assert "Scheduling is held" in server.log.read_text()

    kept = cluster.tasks("kept")
    assert "review has changed" in operator(node, "confirm", shown.split()[-1], code=1)
    assert "still held" in operator(node, "confirm", input="n\n", code=1)
    operator(node, "confirm", operator(node, "review").split()[-1])
    settle(cluster, server, 1, "stopped")
    eventually(lambda: not cluster.tasks("dropped"))
    eventually(lambda: local_file(node, blue.allocation_id, "color").read_text() == "red")
    assert settle(cluster, server, 1, "kept") == kept


def test_an_empty_server_gets_its_nodes_back_and_keeps_its_own(cluster):
    server = cluster.start_server(**PATIENT)
    node = cluster.start_node(server)
    server.run(web_job(Count=2))
    first, second = settle(cluster, server, 2)
    content = server.api.request("GET", SNAPSHOT).body
    server.api.post(f"/v1/allocation/{first.allocation_id}/stop")
    eventually(lambda: first not in cluster.tasks())
    running = settle(cluster, server, 2)
    assert second in running

    for _ in range(2):  # The second time, the node has seen the first restore's epoch.
        server.kill()
        shutil.rmtree(server.data)
        server.start()
        newcomer = cluster.start_node(server, f"newcomer{len(cluster.agents)}")
        assert newcomer.api.request("PUT", SNAPSHOT, content).status == 200
        assert changes(server) == {"web": {"Adopted": 1}}
        assert settle(cluster, server, 2) == running
        eventually(lambda newcomer=newcomer: newcomer.api.request("GET", "/v1/nodes").status == 200)
        operator(node, "confirm", "-yes")
        eventually(lambda: not server.api.get("/v1/evaluations?status=pending"))
        assert settle(cluster, server, 2) == running

    (adopted,) = set(running) - {second}
    for command in (("alloc", "status", adopted.allocation_id), ("job", "status", "web")):
        assert adopted.allocation_id in server.cli(*command, "-verbose").stdout
    server.run(web_job(Count=3))
    assert set(running) < set(settle(cluster, server, 3))


def test_from_sqlite_to_etcd_with_a_failover_under_the_hold(cluster, tmp_path):
    with real_etcd(tmp_path) as etcd:
        old = cluster.start_server("old", **PATIENT)
        servers = [cluster.add(name, server={**PATIENT, "etcd": etcd.config()}) for name in ("one", "two")]
        addresses = [f"127.0.0.1:{each.config['ports']['rpc']}" for each in (old, *servers)]
        node = cluster.add("node", client={"servers": addresses}).start()
        old.run(web_job())
        running = settle(cluster, old, 1)
        values = [os.urandom(500_000) for _ in range(18)]  # More than any other request's body may have.
        for number, value in enumerate(values):
            put_key(old, number, value)
        content = node.api.request("GET", SNAPSHOT).body
        assert len(content) > 8 << 20
        old.stop()

        leader, follower = servers
        leader.start()
        eventually(lambda: leader.api.request("GET", "/v1/nodes").status == 200)
        follower.start()
        eventually(lambda: follower.api.request("GET", "/v1/nodes").status == 200)
        restored = follower.api.request("PUT", SNAPSHOT, content, timeout=120)
        assert restored.status == 200, restored.text
        assert changes(follower) == {}
        eventually(lambda: follower.api.request("GET", f"{SNAPSHOT}?stale").index >= restored.index)

        leader.stop()
        assert changes(follower) == {}
        follower.run(web_job("later"))
        consistently(lambda: cluster.tasks() == running, 1)
        operator(follower, "confirm", "-yes")
        settle(cluster, follower, 1, "later")
        assert settle(cluster, follower, 1) == running
        assert follower.consul.request("GET", "/v1/kv/17?raw").body == values[17]
