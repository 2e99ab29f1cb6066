"""Real nodes join, leave and return while ACLs are on."""

import os
import stat

import pytest

from tests.harness.acl import ACLS, start_closed, start_closed_node, use_token
from tests.harness.handmade import join_token
from tests.harness.jobs import group, job, shell_task
from tests.harness.waiting import eventually

pytestmark = pytest.mark.lengthy

PATIENT = {"min_heartbeat_ttl": "1h"}
SLEEPER = job(group(shell_task("main", "exec sleep 900")))


def nodes(server):
    return [(each["Name"], each["NodePool"], each["Status"]) for each in server.api.get("/v1/nodes")]


def join_tokens(server):
    return [each for each in server.api.get("/v1/acl/tokens") if each["Type"] == "join"]


def delete_join_tokens(server):
    for each in join_tokens(server):
        server.api.delete(f"/v1/acl/token/{each['AccessorID']}")


def restart(node):
    node.stop()
    node.start()


def running_task(cluster, server):
    server.run(SLEEPER)
    eventually(lambda: [each["ClientStatus"] for each in server.api.get("/v1/allocations")] == ["running"])
    (task,) = eventually(cluster.tasks)
    return task


def test_a_member_outlasts_its_token_and_a_purged_node_stays_out(cluster):
    server = cluster.start_server(**PATIENT)
    node = cluster.start_node(server)
    task = running_task(cluster, server)

    # ACLs are turned on. The node has never had a token, and now wants another pool.
    server.config["acl"] = node.config["acl"] = ACLS
    node.config["client"]["node_pool"] = "vault"
    node.stop()
    restart(server)
    use_token(server, eventually(lambda: server.api.post("/v1/acl/bootstrap"))["SecretID"])
    node.start()
    node_id = server.api.get("/v1/nodes")[0]["ID"]
    eventually(lambda: "keeps its name and pool" in str(server.api.get(f"/v1/node/{node_id}")["Events"]))
    assert nodes(server) == [("node", "default", "ready")]
    assert cluster.tasks() == [task]

    server.api.post(f"/v1/node/{node_id}/purge")
    eventually(lambda: "muster node intro create" in node.log.read_text())
    assert (nodes(server), cluster.tasks()) == ([], [task])

    secret = join_token(server.api, NodePool="vault")
    node.config["acl"] = {**ACLS, "tokens": {"join": secret}}
    restart(node)
    eventually(lambda: nodes(server) == [("node", "vault", "ready")])
    eventually(lambda: not cluster.tasks())  # The purge gave it up.
    assert secret not in node.log.read_text() + server.log.read_text()

    # Nobody else can get at a store, a key or the supervisor's socket.
    for agent in (server, node):
        for entry in os.scandir(agent.data):
            shared = stat.S_IMODE(entry.stat().st_mode) & 0o077
            assert shared == (0o011 if entry.name == "alloc" else 0), entry


def test_a_node_that_a_snapshot_lacks_keeps_its_tasks_until_it_is_invited(cluster, tmp_path):
    server = start_closed(cluster, "server", client=None, server=PATIENT)
    management, saved = server.token, server.api.request("GET", "/v1/operator/snapshot").body
    node = start_closed_node(cluster, server)
    task = running_task(cluster, server)
    server.stop()
    for each in (server.data / "server").glob("muster.db*"):
        each.unlink()
    use_token(server, "")
    server.start()
    use_token(server, eventually(lambda: server.api.post("/v1/acl/bootstrap"))["SecretID"])
    server.api.put("/v1/operator/snapshot", saved)
    use_token(server, management)
    eventually(lambda: "missing from a restored snapshot" in node.log.read_text())

    node.config["acl"]["tokens"]["join"] = eventually(lambda: join_token(server.api))
    restart(node)
    eventually(lambda: [each["ID"] for each in server.api.get("/v1/allocations")] == [task.allocation_id])
    assert cluster.tasks() == [task]


def test_a_collected_node_returns_by_itself(cluster):
    brief = {"min_heartbeat_ttl": "1s", "heartbeat_grace": "1s"}
    server = start_closed(cluster, "server", client=None, server=brief)
    node = start_closed_node(cluster, server)
    delete_join_tokens(server)
    node.stop()
    eventually(lambda: server.api.put("/v1/system/gc") or nodes(server) == [])
    assert [each["Name"].split()[:3] for each in join_tokens(server)] == [["return", "of", "node"]]
    node.start()
    eventually(lambda: nodes(server) == [("node", "default", "ready")] and not join_tokens(server))
