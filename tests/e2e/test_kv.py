"""Keys, sessions and transactions on real agents: waiting, failures and restarts."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness import jobs
from tests.harness.consul_face import QUICK_HEARTBEAT
from tests.harness.keys import check, index_of, kv, new_session, node, service
from tests.harness.waiting import consistently, eventually


def is_alive(api, session):
    return bool(api.get(f"/v1/session/info/{session}"))


def test_a_query_wakes_only_when_its_own_answer_changes(cluster):
    api = cluster.start_node(cluster.start_server()).consul
    api.put("/v1/kv/d/deep/1", b"1")
    api.put("/v1/kv/d/deep/0", b"0")
    session = new_session(api)
    # Each write changes the answer beside it, and none of those that follow.
    steps = [
        ("/v1/kv/d/?recurse", "PUT", "/v1/kv/d/deep/1"),
        ("/v1/kv/d/?keys", "PUT", "/v1/kv/d/deep/2"),
        ("/v1/kv/d/?keys&separator=/", "PUT", "/v1/kv/d/newer"),
        ("/v1/kv/d/new?raw", "PUT", "/v1/kv/d/new"),
        ("/v1/kv/d/deep/0?stale", "DELETE", "/v1/kv/d/deep?recurse"),
        ("/v1/session/list?pretty", "PUT", "/v1/session/create"),
        (f"/v1/session/info/{session}?pretty", "PUT", f"/v1/session/destroy/{session}"),
    ]
    before = [api.request("GET", path) for path, _, _ in steps]
    with ThreadPoolExecutor(len(steps)) as pool:
        waiting = [
            pool.submit(api.request, "GET", f"{path}&wait=40s&index={reply.headers['X-Consul-Index']}")
            for (path, _, _), reply in zip(steps, before, strict=True)
        ]
        consistently(lambda: not any(each.done() for each in waiting), 1)
        api.put("/v1/kv/other", b"1")
        api.put("/v1/kv/d/deep/1", b"1")
        api.delete("/v1/kv/d/never")
        api.put("/v1/txn", [kv("set", "d/new"), kv("delete", "d/new")])
        for (path, method, target), earlier in zip(steps, before, strict=True):
            consistently(lambda: not any(each.done() for each in waiting), 0.1)
            assert api.request(method, target, b"{}").status == 200
            later = waiting.pop(0).result(30)
            assert later.body == api.request("GET", path).body != earlier.body
            assert int(later.headers["X-Consul-Index"]) > int(earlier.headers["X-Consul-Index"])


@pytest.mark.lengthy
def test_keys_locks_and_indexes_survive_a_killed_server_and_ttls_start_afresh(cluster):
    server = cluster.start_server()
    api = cluster.start_node(server).consul
    lasting, former = new_session(api), new_session(api, LockDelay="60s")
    brief = new_session(api, TTL="10s", Behavior="delete")
    for key, session in (("held", lasting), ("brief", brief), ("delayed", former)):
        assert api.put(f"/v1/kv/{key}?acquire={session}&flags={2**64 - 1}", b"\xff")
    api.put(f"/v1/session/destroy/{former}")
    api.put("/v1/kv/gone/key")
    api.delete("/v1/kv/gone/key")
    reads = [f"/v1/kv/{each}" for each in ("held", "gone/key", "gone/?recurse", "?keys", "?recurse")]

    def answers():
        replies = [api.request("GET", path) for path in reads]
        return [(each.status, each.headers["X-Consul-Index"], each.body) for each in replies]

    before, sessions_index = answers(), index_of(api, "/v1/session/list")
    consistently(lambda: is_alive(api, brief), 2, interval=0.2)
    server.kill()
    stale = api.request("GET", "/v1/kv/held?stale")
    assert (stale.body, stale.headers["X-Consul-KnownLeader"]) == (before[0][2], "false")
    assert api.request("PUT", "/v1/kv/lost").status == 500

    restarted = time.monotonic()
    server.start()
    eventually(lambda: answers() == before)
    assert index_of(api, "/v1/session/list") >= sessions_index
    assert api.put(f"/v1/kv/delayed?acquire={lasting}") is False
    eventually(lambda: not is_alive(api, brief), timeout=120, interval=0.2)
    assert time.monotonic() - restarted > 19
    assert api.get("/v1/kv/?keys") == ["delayed", "held"]
    assert api.get("/v1/kv/held")[0]["Session"] == lasting


def test_a_session_ends_with_its_node(cluster):
    server = cluster.start_server(**QUICK_HEARTBEAT)
    agent, api = cluster.start_node(server), server.consul
    usual, unchecked = new_session(agent.consul), new_session(agent.consul, NodeChecks=[])
    servers = new_session(api)
    nodes = {each["ID"]: each["Node"] for each in api.get("/v1/session/list")}
    assert nodes == {usual: "node", unchecked: "node", servers: "server"}
    api.put(f"/v1/kv/leader?acquire={usual}")

    agent.kill()
    eventually(lambda: not is_alive(api, usual))
    assert "Session" not in api.get("/v1/kv/leader")[0]
    assert is_alive(api, unchecked)
    api.put("/v1/agent/force-leave/node")
    eventually(lambda: [each["ID"] for each in api.get("/v1/session/list")] == [servers])


def test_a_session_ends_with_a_check_of_its_agent_and_not_with_a_restart(agent):
    api = agent.consul
    for name in ("fails", "goes"):
        api.put("/v1/agent/check/register", {"Name": name, "TTL": "1h", "Status": "passing"})
    first, second = new_session(api, Checks=["fails"]), new_session(api, NodeChecks=["goes"])
    agent.kill()
    agent.start()
    api.put("/v1/agent/check/warn/fails")
    eventually(lambda: api.get("/v1/health/state/warning"))
    consistently(lambda: is_alive(api, first), 0.6)
    api.put("/v1/agent/check/fail/fails")
    eventually(lambda: not is_alive(api, first))
    assert is_alive(api, second)
    api.put("/v1/agent/check/deregister/goes")
    eventually(lambda: not is_alive(api, second))


def test_a_workloads_check_can_hold_a_session_and_no_transaction_deletes_it(agent):
    api = agent.consul
    agent.run(jobs.web_job())
    [row] = eventually(lambda: api.get("/v1/health/service/web?passing"))
    [own] = [each for each in row["Checks"] if each["ServiceID"]]
    session = new_session(api, ServiceChecks=[{"ID": own["CheckID"]}])

    def both(verb):
        return [
            service(verb, "agent", ID=own["ServiceID"]),
            check(verb, Node="agent", CheckID=own["CheckID"]),
        ]

    found = api.put("/v1/txn", both("get"))["Results"]
    assert (found[0]["Service"], found[1]["Check"]["ServiceName"]) == (row["Service"], "web")
    reply = api.request("PUT", "/v1/txn", [*both("delete"), node("delete", Node="agent"), kv("set", "k")])
    assert reply.status == 409
    assert ["muster alloc stop" in each["What"] for each in reply.json["Errors"]] == [True, True, False]
    assert api.request("GET", "/v1/kv/k").status == 404
    assert is_alive(api, session)
    agent.api.delete("/v1/job/web")
    eventually(lambda: not is_alive(api, session))


def test_a_transaction_deletes_an_agents_service_for_good(agent):
    api = agent.consul
    api.put("/v1/agent/service/register", {"Name": "vault", "Check": {"TTL": "1h", "Status": "passing"}})
    session = eventually(lambda: new_session(api, ServiceChecks=[{"ID": "service:vault"}]))
    api.put("/v1/txn", [kv("lock", "k", Session=session), service("delete", "agent", ID="vault")])
    eventually(lambda: "vault" not in api.get("/v1/agent/services") and not is_alive(api, session))
    assert api.get("/v1/health/service/vault") == []
    assert "Session" not in api.get("/v1/kv/k")[0]


def test_of_many_who_swap_at_once_one_wins(agent):
    with ThreadPoolExecutor(16) as pool:
        won = list(pool.map(lambda number: agent.consul.put("/v1/kv/k?cas=0", number), range(16)))
    assert won.count(True) == 1
    assert agent.consul.get("/v1/kv/k?raw") == won.index(True)


def test_a_raw_value_is_never_a_page(cluster):
    server = cluster.start_server()
    page = b"<!doctype html><script>alert(1)</script>"
    server.consul.put("/v1/kv/page.html", page)
    for api in (server.consul, cluster.start_node(server).consul):
        reply = api.request("GET", "/v1/kv/page.html?raw&pretty")
        names = ("Content-Type", "X-Content-Type-Options", "Content-Security-Policy")
        assert [reply.headers[name] for name in names] == ["text/plain; charset=utf-8", "nosniff", "sandbox"]
        assert reply.body == page


def test_bad_input_is_named_and_changes_nothing(agent):
    first = kv("set", "k")
    for path, body, status, cause in (
        ("kv/%ff", b"", 400, "not valid UTF-8"),
        ("kv/" + "%C3%A9" * 2049, b"", 400, "at most 4096 bytes"),
        ("session/create", b"[", 400, "not valid JSON"),
        ("session/create", {"TTL": 10}, 400, "TTL must be a string"),
        ("session/create", {"LockDelay": "-1s"}, 400, "must not be negative"),
        ("session/create", {"LockDelay": []}, 400, "LockDelay"),
        ("session/create", {"Name": "n" * 513}, 400, "at most 512"),
        ("session/create", {"Checks": ["serfHealth"] * 65}, 400, "at most 64 checks"),
        ("txn", b"", 400, "empty"),
        ("txn", first, 400, "must be a list"),
        ("txn", b'[{"KV":{"Key":' + b"[" * 100_000, 400, "nested"),
        ("txn", [first, {"KV": 1}], 400, "[1].KV must be an object"),
        ("txn", [first, kv("set", "k", Valeu="eA==")], 400, '"Value"'),
        ("txn", [first, kv("set", "k", Flags=1.5)], 400, "Flags"),
        ("txn", [first, kv("set", "k", Flags=2**64)], 409, "Invalid Flags"),
        ("txn", [first, kv("set", "k", Value="é")], 409, "not base64"),
        ("txn", [first, None], 409, "exactly one"),
        ("txn", [first, first | node("get", Node="agent")], 409, "exactly one"),
        ("txn", [first, node("frob", Node="agent")], 409, "unknown Node verb"),
        ("txn", [first, service("set", "agent", Service="s", Port=-1)], 409, "Port"),
        ("txn", [first | {"Other": 0}] * 129, 413, "too many operations"),
        ("txn", b"\xef\xbb\xbf" + json.dumps([first] * 129).encode(), 413, "too many operations"),
        ("txn", [kv("set", "k", bytes(400_000))] * 2, 413, "at most 1048576 bytes"),
    ):
        reply = agent.consul.request("PUT", f"/v1/{path}", body)
        assert (reply.status, cause in reply.text) == (status, True), reply.text
    assert agent.consul.get("/v1/kv/?keys") == agent.consul.get("/v1/session/list") == []


def test_the_command_checks_its_input_before_it_writes(agent, tmp_path):
    (largest := tmp_path / "largest").write_bytes(b"x" * 512 * 1024)
    good = {"key": "a", "value": "eA=="}
    for arguments, cause in (
        (["import", json.dumps([good, {"key": "b", "value": "!"}])], "entry 2 is not base64"),
        (["import", json.dumps([good, {"key": "b", "flags": -1}])], "entry 2: flags"),
        (["import", json.dumps([good, 1])], "entry 2 must be like"),
        (["import", "keys.json"], "write @PATH"),
        (["put", "-base64", "a", "!!"], "not base64"),
        (["put", "a", f"@{tmp_path}/none"], "cannot read"),
        (["put", "/a", "1"], "must not begin with a slash"),
        (["put", "-acquire", "-session=gone", "a"], 'invalid session "gone"'),
        (["put", "-datacenter=elsewhere", "a"], "No path to datacenter"),
    ):
        done = agent.cli("kv", *arguments)
        assert (done.returncode, cause in done.stderr) == (1, True), done.stderr
    assert agent.consul.get("/v1/kv/?keys") == []

    assert agent.cli("kv", "put", "-cas", "-modify-index=0", "é ?#", f"@{largest}").returncode == 0
    exported = agent.cli("kv", "export").stdout
    assert agent.cli("kv", "import", "-prefix=copy", "-", input=exported).stdout == "Imported: copy/é ?#\n"
    assert agent.cli("kv", "get", "copy/é ?#").stdout == largest.read_text() + "\n"
