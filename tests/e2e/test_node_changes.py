"""Draining and purging real nodes through the API."""

import pytest

from tests.harness import jobs
from tests.harness.catalog import allocation, settle, wait_for_status
from tests.harness.waiting import eventually


def only_node(agent):
    (node,) = eventually(lambda: agent.api.get("/v1/nodes"))
    return f"/v1/node/{node['ID']}"


def test_bad_orders_are_refused_and_change_nothing(agent):
    path, api = only_node(agent), agent.api
    agent.run(jobs.job(jobs.group(jobs.task("wait", "/bin/sleep", "1000")), Type="batch"))
    wait_for_status(agent, "running")
    receipt = api.put(f"{path}/drain", {"DrainSpec": {"Deadline": 3600 * jobs.SECOND}, "Meta": {"a": "b"}})
    before = api.get(path)
    assert receipt["NodeModifyIndex"] == before["ModifyIndex"]
    assert (before["DrainStrategy"]["Deadline"], before["LastDrain"]["Meta"]) == (
        3600 * jobs.SECOND,
        {"a": "b"},
    )
    for verb, body, cause in [
        ("drain", b"", "empty"),
        ("drain", {"DrainSpec": {"Deadline": "1h"}}, "Deadline"),
        ("drain", {"DrainSpec": {"Deadline": 2**63 - 1}}, "at most 100 years"),
        ("drain", {"NodeID": "another"}, "did not match"),
        ("eligibility", {"Eligibility": "maybe"}, 'invalid scheduling eligibility "maybe"'),
        ("eligibility", {"Eligibility": "eligible"}, "while it is draining"),
    ]:
        reply = api.request("PUT", f"{path}/{verb}", body)
        assert (reply.status, cause in reply.text) == (400, True), reply.text
    for verb in ("drain", "eligibility", "evaluate", "purge"):
        reply = api.request("PUT", f"/v1/node/nobody/{verb}", {"Eligibility": "eligible"})
        assert (reply.status, reply.text.strip()) == (404, "node not found")
    assert api.get(path) == before

    (evaluation_id,) = api.put(f"{path}/evaluate")["EvalIDs"]
    assert api.get(f"/v1/evaluation/{evaluation_id}")["TriggeredBy"] == "node-update"


def test_a_purged_node_comes_back_if_it_is_alive_and_takes_its_services_along_if_not(cluster):
    server = cluster.start_server()
    node = cluster.start_node(server)
    path = only_node(server)
    node.consul.put("/v1/agent/service/register", {"Name": "outsider", "Port": 80})
    server.run(jobs.web_job())
    (old,) = settle(cluster, server, 1)

    server.api.put(f"{path}/purge")
    assert allocation(server, old.allocation_id)["ClientStatus"] == "lost"
    eventually(lambda: old not in cluster.tasks())
    settle(cluster, server, 1)
    assert server.api.get(path)["Status"] == "ready"
    eventually(lambda: server.consul.get("/v1/catalog/service/outsider"))

    node.kill()
    server.api.put(f"{path}/purge")
    assert server.api.get("/v1/nodes") == []
    assert server.api.request("GET", path).status == server.api.request("PUT", f"{path}/purge").status == 404
    assert server.api.put("/v1/search", {"Context": "nodes"})["Matches"] == {"nodes": None}
    assert allocation(server, old.allocation_id)["NodeName"] == "node"
    assert server.api.get("/v1/service/web?all=true") == []
    assert server.consul.get("/v1/catalog/service/outsider") == []
    assert [each["Node"] for each in server.consul.get("/v1/catalog/nodes")] == ["server"]


@pytest.mark.slow
def test_a_drain_outlives_its_server(cluster):
    server = cluster.start_server()
    cluster.start_node(server, "old")
    path = only_node(server)
    server.run(jobs.web_job(Count=3, Migrate={"MinHealthyTime": 2 * jobs.SECOND}))
    before = set(settle(cluster, server, 3))
    cluster.start_node(server, "new")
    server.api.put(f"{path}/drain", {"DrainSpec": {}})
    eventually(lambda: before - set(cluster.tasks()))
    server.kill()
    server.start()
    eventually(lambda: server.api.get(path)["LastDrain"]["Status"] == "complete", timeout=120, interval=0.2)
    assert not before & set(settle(cluster, server, 3))
