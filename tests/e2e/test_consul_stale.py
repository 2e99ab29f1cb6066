"""While no server can be reached, a node answers `?stale` reads that it has served, and says their age."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.harness.consul_face import PASSING_TTL, PATIENT_HEARTBEAT, consul_job, register, settle_in_consul
from tests.harness.waiting import eventually

pytestmark = pytest.mark.lengthy

PATHS = ("health/service/web?passing", "catalog/service/web?", "catalog/services?", "health/state/any?")


@pytest.mark.parametrize("outage", ["killed", "frozen"])
def test_a_node_gives_its_last_answers_and_wakes_its_readers_when_the_server_is_back(cluster, outage):
    server = cluster.start_server(**PATIENT_HEARTBEAT)
    node = cluster.start_node(server)
    server.run(consul_job())
    settle_in_consul(cluster, node, 1)

    def read(path, query=""):
        return node.consul.request("GET", f"/v1/{path}&stale{query}")

    before = {path: read(path) for path in PATHS}
    assert {each.headers["X-Consul-KnownLeader"] for each in before.values()} == {"true"}
    own = node.consul.get("/v1/agent/services")
    with ThreadPoolExecutor(len(PATHS)) as pool:
        with ExitStack() as stack:
            if outage == "killed":
                server.kill()
                stack.callback(server.start)
            else:
                stack.enter_context(server.frozen())
            eventually(lambda: int(read(PATHS[0]).headers.get("Age", 0)) >= 1)
            waiting = []
            for path, last in before.items():
                index = last.headers["X-Consul-Index"]
                for reply in (read(path), read(path, f"&index={index}&wait=50ms")):
                    assert (reply.status, reply.body) == (200, last.body)
                    assert reply.headers["X-Consul-Index"] == index
                    assert reply.headers["X-Consul-KnownLeader"] == "false"
                    assert (
                        int(reply.headers["X-Consul-LastContact"]) // 1000 == int(reply.headers["Age"]) >= 1
                    )
                waiting.append(pool.submit(read, path, f"&index={index}&wait=50s"))
            reply = node.consul.request("GET", "/v1/agent/services")
            assert (reply.json, "X-Muster-Stale" in reply.headers) == (own, True)
            assert read("health/service/never-asked?").status == 500
            if outage == "killed":
                assert node.consul.request("GET", "/v1/health/service/web").status == 500
            register(node, "web", ID="late", Tags=["late"], Check=PASSING_TTL)
        for each in waiting:
            assert "late" in each.result().text
            assert each.result().headers["X-Consul-KnownLeader"] == "true"


def test_near_agent_means_the_agent_that_was_asked(cluster):
    server = cluster.start_server("a")
    node = cluster.start_node(server, "b")
    for agent in (server, node):
        assert agent.consul.get("/v1/catalog/nodes?near=_agent")[0]["Node"] == agent.name
