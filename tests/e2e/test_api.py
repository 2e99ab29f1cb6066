"""Reads and writes on a real agent: blocking, paging, names, staleness and forwarding."""

import http.client
import json
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import psutil
import pytest

from tests.harness.jobs import group, job, service, shell_task, web_job
from tests.harness.waiting import consistently, eventually


@pytest.fixture
def pool():
    pool = ThreadPoolExecutor(20)
    yield pool
    pool.shutdown(wait=False)  # A reader that is still parked ends with its agent.


def idle_job(name, **fields):
    return job(group(shell_task("main", "true"), Count=0), name=name, **fields)


def park(pool, api, path):
    """A blocking query for the next change to what `path` answers now."""
    index = api.request("GET", path).index
    reader = pool.submit(api.request, "GET", f"{path}{'&' if '?' in path else '?'}index={index}")
    consistently(lambda: not reader.done(), 0.2)
    return reader, index


def pages(api, path):
    token = ""
    while token is not None:
        reply = api.request("GET", f"{path}&next_token={quote(token, safe='')}")
        yield [row["ID"] for row in reply.json]
        token = reply.headers["X-Nomad-NextToken"]


def test_a_service_wakes_only_its_own_readers(agent, pool):
    web, before = park(pool, agent.api, "/v1/service/web")
    names, _ = park(pool, agent.api, "/v1/services?namespace=*")
    agent.run(web_job("other"))
    assert names.result(30).json[0]["Services"] == [{"ServiceName": "other", "Tags": []}]
    assert not web.done()

    agent.run(web_job("web"))
    reply = web.result(30)
    assert reply.index > before
    assert [each["ModifyIndex"] for each in reply.json] == [reply.index]

    gone, _ = park(pool, agent.api, "/v1/service/web")
    agent.api.delete("/v1/job/web?purge=true")
    assert gone.result(30).json == []
    assert gone.result().index > reply.index


def test_a_wait_that_runs_out_gives_the_same_answer(agent):
    first = agent.api.request("GET", "/v1/jobs")
    again = agent.api.request("GET", f"/v1/jobs?index={first.index}&wait=50ms")
    assert (again.status, again.index, again.json) == (200, first.index, [])
    assert agent.api.request("GET", f"/v1/service/web?index={2**64 - 1}&wait=10ms").json == []


def test_a_reader_of_a_job_sees_it_appear_change_status_and_go(cluster, pool):
    server = cluster.start_server()
    appeared, _ = park(pool, server.api, "/v1/job/web")
    server.run(idle_job("other"))
    consistently(lambda: not appeared.done(), 0.2)
    server.run(web_job())
    assert appeared.result(30).json["Status"] == "pending"

    eventually(lambda: server.api.get("/v1/evaluations?status=blocked"))
    running, _ = park(pool, server.api, "/v1/job/web")
    placed, _ = park(pool, server.api, "/v1/job/web/allocations")
    cluster.start_node(server)
    assert running.result(30).json["Status"] == "running"
    assert len(placed.result(30).json) == 1

    eventually(lambda: server.api.get("/v1/service/web"))
    purged, _ = park(pool, server.api, "/v1/job/web")
    server.api.delete("/v1/job/web?purge=true")
    assert purged.result(30).status == 404


def test_all_shows_what_is_not_ready_and_why(agent):
    agent.run(job(group(shell_task("main", "exec sleep 600"), Services=[service()])))
    eventually(lambda: "has not passed yet" in str(agent.api.get("/v1/service/web?all=true")))
    (instance,) = agent.api.get("/v1/service/web?all=true")
    assert instance["State"] == "starting"
    for path in ("services", "service/web", "job/web/services", f"allocation/{instance['AllocID']}/services"):
        assert agent.api.get(f"/v1/{path}") == []
        assert len(agent.api.get(f"/v1/{path}?all=true")) == 1
    refusal = agent.api.request("DELETE", f"/v1/service/web/{instance['ID']}")
    assert refusal.status == 409
    assert refusal.text.endswith(f"muster alloc stop {instance['AllocID']}")


def test_choose_keeps_its_choice(agent):
    agent.run(web_job(Count=4))
    eventually(lambda: len(agent.api.get("/v1/service/web")) == 4)

    def chosen(count, key):
        return [each["ID"] for each in agent.api.get(f"/v1/service/web?choose={count}|{key}")]

    assert chosen(2, "a") == chosen(9, "a")[:2]
    assert len({chosen(1, key)[0] for key in range(40)}) > 1
    assert [len(page) for page in pages(agent.api, "/v1/service/web?per_page=3")] == [3, 1]


def test_paging(cluster):
    server = cluster.start_server()
    names = ["a", "a.b", "b%41", "c/d", "é"]
    evaluations = [server.run(idle_job(name))["EvalID"] for name in names]
    assert list(pages(server.api, "/v1/jobs?per_page=2")) == [names[:2], names[2:4], names[4:]]
    assert list(pages(server.api, "/v1/jobs?per_page=1&reverse=true")) == [[name] for name in names[::-1]]
    assert list(pages(server.api, "/v1/jobs?per_page=1&prefix=a")) == [["a"], ["a.b"]]
    assert list(pages(server.api, "/v1/evaluations?per_page=3")) == [evaluations[:3], evaluations[3:]]

    token = server.api.request("GET", "/v1/jobs?per_page=1").headers["X-Nomad-NextToken"]
    server.api.delete("/v1/job/a.b?purge=true")
    assert [each["ID"] for each in server.api.get(f"/v1/jobs?next_token={token}")] == names[2:]
    assert server.api.request("GET", "/v1/evaluations?next_token=x").status == 400


def test_a_long_list_is_whole_and_a_search_is_cut(cluster):
    server = cluster.start_server()
    names = [f"job-{number:03}" for number in range(230)]
    for name in names:
        server.run(idle_job(name))
    assert [each["ID"] for each in server.api.get("/v1/jobs")] == names
    found = server.api.post("/v1/search", {"Prefix": "job-1", "Context": "jobs"})
    assert (found["Matches"], found["Truncations"]) == ({"jobs": names[100:120]}, {"jobs": True})


def test_names_and_namespaces(cluster):
    server = cluster.start_server()
    api = server.api
    for name in ("a", "a/summary", "é?#%2F"):
        server.run(idle_job(name))
        assert api.get(f"/v1/job/{quote(name, safe='')}")["ID"] == name
        assert api.get(f"/v1/job/{quote(name)}/summary")["JobID"] == name
    assert api.request("GET", "/v1/job/a?pretty").text.startswith('{\n    "')

    api.post("/v1/namespace", {"name": "team"})
    server.run(idle_job("b", Namespace="team"))
    assert api.request("GET", "/v1/job/b").status == 404
    assert [each["ID"] for each in api.get("/v1/jobs?namespace=team")] == ["b"]
    assert len(api.get("/v1/jobs?namespace=*")) == 4
    refusal = api.request("POST", "/v1/jobs", {"Job": idle_job("c", Region="mars")})
    assert (refusal.status, '"mars"' in refusal.text) == (400, True)


def test_a_large_job_is_stored_and_an_oversized_source_is_dropped(cluster):
    server = cluster.start_server()
    large = idle_job("large", Meta={f"key{number}": "x" * 500 for number in range(900)})
    receipt = server.api.post("/v1/jobs", {"Job": large, "Submission": {"Source": "x" * 1_000_001}})
    assert "not kept" in receipt["Warnings"]
    assert server.api.request("GET", "/v1/job/large/submission?version=0").status == 404
    assert server.api.get("/v1/job/large")["Meta"] == large["Meta"]
    changed = large | {"Meta": large["Meta"] | {"key7": "y"}}
    diff = server.api.post("/v1/job/large/plan", {"Job": changed, "Diff": True})["Diff"]
    assert [each["Name"] for each in diff["Fields"] if each["Type"] == "Edited"] == ["Meta[key7]"]


def test_a_paused_broker_holds_evaluations_back(agent):
    path = "/v1/operator/scheduler/configuration"
    index = agent.api.get(path)["SchedulerConfig"]["ModifyIndex"]
    assert agent.api.post(f"{path}?cas={index}", {"PauseEvalBroker": True})["Updated"]
    agent.run(web_job())
    assert not agent.api.post(f"{path}?cas={index}", {})["Updated"]
    consistently(lambda: agent.api.get("/v1/allocations") == [], 0.3)
    agent.api.post(path, {})
    eventually(lambda: agent.api.get("/v1/service/web"))


def test_answers_say_so_while_the_store_takes_no_writes(cluster):
    server = cluster.start_server()
    server.run(idle_job("kept"))
    process = psutil.Process(server.process.pid)
    unlimited = process.rlimit(psutil.RLIMIT_FSIZE)
    process.rlimit(psutil.RLIMIT_FSIZE, (4096, unlimited[1]))
    refusal = server.api.request("POST", "/v1/jobs", {"Job": idle_job("refused")})
    assert refusal.status == 503
    reply = server.api.request("GET", "/v1/jobs")
    assert [each["ID"] for each in reply.json] == ["kept"]
    assert reply.headers["X-Muster-Stale"] in refusal.text
    assert server.api.request("GET", "/v1/agent/health").status == 503

    process.rlimit(psutil.RLIMIT_FSIZE, unlimited)
    eventually(lambda: "X-Muster-Stale" not in server.api.request("GET", "/v1/jobs").headers)
    assert server.run(idle_job("later"))["EvalID"]


def test_an_agent_that_is_no_server_forwards(cluster, pool):
    server = cluster.start_server()
    worker = cluster.start_node(server, "worker")
    gateway = cluster.start_node(server, "gateway", cpu_total_compute=1)  # Nothing fits there.
    eventually(lambda: gateway.api.request("GET", "/v1/agent/health").status == 200)
    reader, _ = park(pool, gateway.api, "/v1/service/web")
    gateway.run(web_job() | {"Meta": {f"key{number}": "x" * 1000 for number in range(700)}})
    (instance,) = reader.result(30).json
    for path in ("/v1/job/web", "/v1/job/none", "/v1/nodes?per_page=1&pretty", "/v1/jobs?index=x"):
        direct, forwarded = server.api.request("GET", path), gateway.api.request("GET", path)
        assert (forwarded.status, forwarded.body) == (direct.status, direct.body)
        assert forwarded.headers["X-Nomad-NextToken"] == direct.headers["X-Nomad-NextToken"]
    assert gateway.api.get("/v1/agent/self")["config"]["NodeName"] == "gateway"

    follower = http.client.HTTPConnection("127.0.0.1", gateway.api.port, timeout=30)
    follower.request("GET", f"/v1/client/fs/logs/{instance['AllocID']}?task=web&type=stdout&follow=1&plain=1")
    stream = follower.getresponse()
    assert stream.readline() == b"listening\n"
    gateway.api.post(f"/v1/client/allocation/{instance['AllocID']}/signal", {"Signal": "SIGUSR1"})
    assert stream.readline().startswith(b"SIGUSR1 ")
    worker.kill()
    with pytest.raises(http.client.IncompleteRead):
        stream.read()
    follower.close()
    reply = gateway.api.request("GET", f"/v1/client/fs/ls/{instance['AllocID']}")
    assert (reply.status, "No path to node" in reply.text) == (503, True)


def test_a_node_serves_its_own_allocations_with_no_server(cluster, pool):
    server = cluster.start_server()
    node = cluster.start_node(server)
    server.run(web_job())
    (instance,) = eventually(lambda: server.api.get("/v1/service/web"))
    reader, _ = park(pool, node.api, "/v1/service/web")
    server.kill()
    assert reader.result(30).status == 503
    assert node.api.request("GET", "/v1/jobs").status == 503
    health = node.api.request("GET", "/v1/agent/health")
    assert (health.status, json.loads(health.body)["client"]["ok"]) == (503, False)

    allocation_id = instance["AllocID"]
    logs = f"/v1/client/fs/logs/{allocation_id}?task=web&type=stdout&plain=true"
    assert {each["Name"] for each in node.api.get(f"/v1/client/fs/ls/{allocation_id}")} == {"alloc", "web"}
    node.api.post(f"/v1/client/allocation/{allocation_id}/signal", {"Signal": "SIGHUP"})
    eventually(lambda: "SIGHUP" in node.api.request("GET", logs).text)
    node.api.post(f"/v1/client/allocation/{allocation_id}/restart")
    eventually(lambda: node.api.request("GET", logs).text.count("listening") == 2)


def test_a_parked_reader_does_not_hold_up_the_agents_exit(agent, pool):
    reader, _ = park(pool, agent.api, "/v1/service/web")
    assert agent.stop() == 0
    assert isinstance(reader.exception(30), ConnectionError)
