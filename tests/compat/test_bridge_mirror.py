"""What a real Consul knows resolves through Muster, on a server and on a node."""

import json
import threading
from contextlib import closing
from types import SimpleNamespace

import pytest

from muster.model.bridge_marks import marks_of
from muster.store.snapshot import read_snapshot
from tests.harness import jobs
from tests.harness.consul_face import health, homes, ids, register
from tests.harness.dns import dig
from tests.harness.muster import Cluster
from tests.harness.network import private_network
from tests.harness.patient import open_ward
from tests.harness.waiting import eventually

REAL = "127.0.0.5"
SHARED = "shared"  # The name of Consul's agent, and of Muster's node.
READS = 'node_prefix "" { policy = "read" }\nservice_prefix "" { policy = "read" }'


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mirror")
    (folder / "real").mkdir()
    with (
        private_network(),
        open_ward(folder / "real", acl=True) as ward,
        closing(Cluster(folder)) as cluster,
    ):
        consul = ward.start_consul(REAL, node_name=SHARED)
        token = ward.consul_token(READS)
        bridge = {"address": f"{REAL}:8500", "token": token["SecretID"], "publish": False}
        server = cluster.add("server", server={}, consul={"bridge": bridge}).start()
        node = cluster.start_node(server, SHARED)
        # Not just any node of that name: the mirror may have the real one first.
        eventually(lambda: server.consul.get(f"/v1/catalog/node/{SHARED}")["Node"]["Address"] != REAL)
        yield SimpleNamespace(consul=consul, real=consul.api, token=token, server=server, node=node)


def put(site, name, node="far", status="passing", **fields):
    service = {"Service": name, "ID": name, "Port": 80, **fields}
    check = {"CheckID": f"{service['ID']}-up", "Name": "up", "ServiceID": service["ID"], "Status": status}
    body = {"Node": node, "Address": "192.0.2.7", "Service": service, "Check": check}
    site.real.put("/v1/catalog/register", body)


def drop(site, service_id, node="far"):
    site.real.put("/v1/catalog/deregister", {"Node": node, "ServiceID": service_id})


def resolved(agent, question):
    return dig(agent.config["ports"]["dns"], question)


def note(site, name):
    (found,) = site.server.api.get(f"/v1/muster/why/{name}")["Notes"]
    return found


def without(row, *keys):
    return {key: value for key, value in row.items() if key not in (*keys, "CreateIndex", "ModifyIndex")}


def test_a_name_resolves_everywhere_with_its_health(site):
    put(site, "db", Tags=["main"], Meta={"v": "2"}, Port=5432, Weights={"Passing": 7, "Warning": 1})
    (real,) = site.real.get("/v1/health/service/db")
    for agent in (site.server, site.node):
        (row,) = eventually(lambda agent=agent: health(agent, "db", "?passing&stale"))
        assert row["Service"]["Meta"] == {"v": "2", "muster-mirrored": "true"}
        assert without(row["Service"], "Meta") == without(real["Service"], "Meta")
        assert [(each["CheckID"], each["Status"]) for each in row["Checks"]] == [("db-up", "passing")]
        assert resolved(agent, "main.db.service.consul").data == ["192.0.2.7"]
        assert resolved(agent, "db.service.consul SRV").data == ["1 7 5432 c0000207.addr.dc1.consul."]
        assert resolved(agent, "far.node.consul").data == ["192.0.2.7"]
        assert [(each["Address"], each["Port"]) for each in agent.api.get("/v1/service/db")] == [
            ("192.0.2.7", 5432)
        ]
    said = site.node.cli("service", "why", "db").stdout
    assert "db, in the real Consul" in said and "is the real Consul's, last confirmed at 20" in said

    path, woken = "/v1/health/service/db?passing", []
    index = site.node.consul.request("GET", path).headers["X-Consul-Index"]
    watcher = threading.Thread(
        target=lambda: woken.append(site.node.consul.get(f"{path}&index={index}&wait=5m"))
    )
    watcher.start()
    put(site, "db", status="critical")
    watcher.join()
    assert woken == [[]]
    eventually(lambda: resolved(site.node, "db.service.consul").data == [])
    assert site.server.api.get("/v1/service/db") == []
    drop(site, "db")
    eventually(lambda: "db" not in site.node.consul.get("/v1/catalog/services"))
    causes = [each["Cause"] for each in site.server.api.get("/v1/muster/history/db")["Changes"]]
    assert "the real Consul no longer lists it" in causes


def test_a_tasks_template_follows_the_real_consul(site):
    text = (
        '{{ range service "cache" }}{{ .Address }}:{{ .Port }} {{ end }}|'
        '{{ range nomadService "cache" }}{{ .Port }} {{ end }}|'
        '{{ range services }}{{ if eq .Name "cache" }}{{ .Tags }}{{ end }}{{ end }}'
    )
    template = {"EmbeddedTmpl": text, "DestPath": "local/out", "ChangeMode": "noop"}
    put(site, "cache", Tags=["hot"])
    site.server.run(
        jobs.job(jobs.group(jobs.shell_task("t", "sleep 600", Templates=[template])), name="user")
    )
    (allocation,) = eventually(lambda: site.server.api.get("/v1/job/user/allocations"))

    def rendered():
        return site.node.api.request("GET", f"/v1/client/fs/cat/{allocation['ID']}?path=t/local/out").text

    eventually(lambda: rendered() == "192.0.2.7:80 |80 |[hot]")
    put(site, "cache", Tags=["hot"], status="critical", Port=81)
    eventually(lambda: rendered() == "|81 |[hot]")


def test_two_agents_of_one_name_keep_their_own_address_and_health(site):
    site.real.put("/v1/agent/service/register", {"Name": "both", "ID": "same", "Port": 1})
    site.real.put("/v1/agent/service/register", {"Name": "theirs", "Port": 3})
    register(site.node, "both", ID="same", Port=2)

    def found(query=""):
        rows = health(site.server, "both", query)
        return sorted(
            (each["Node"]["Node"], each["Node"]["Address"], each["Service"]["Port"]) for each in rows
        )

    own, real = (SHARED, "127.0.0.1", 2), (SHARED, REAL, 1)
    eventually(lambda: found() == [own, real] and ids(site.server, "theirs"))
    assert resolved(site.node, f"{SHARED}.node.consul").data == ["127.0.0.1"]
    assert resolved(site.node, "theirs.service.consul SRV").data == ["1 1 3 7f000005.addr.dc1.consul."]
    local = site.node.consul.get("/v1/agent/services")
    assert local["same"]["Port"] == 2 and "theirs" not in local

    site.real.put("/v1/agent/maintenance?enable=true")
    eventually(lambda: found("?passing") == [own])
    critical = site.server.consul.get("/v1/health/state/critical")
    assert "_node_maintenance:theirs" in [each["CheckID"] for each in critical]
    site.real.put("/v1/agent/maintenance?enable=false")
    site.node.consul.put("/v1/agent/maintenance?enable=true")
    eventually(lambda: found("?passing") == [real])
    site.node.consul.put("/v1/agent/maintenance?enable=false")
    site.server.consul.put("/v1/agent/service/deregister/same")
    eventually(lambda: found() == [real])


def test_what_must_not_be_read_back_is_not_and_stops_nothing(site):
    rows = read_snapshot(site.server.api.request("GET", "/v1/operator/snapshot").body).rows()
    cluster = next(json.loads(each.value) for each in rows if each.table == "cluster")
    put(site, "copy", Meta=marks_of(cluster["id"]))
    put(site, "nomad")
    put(site, "web-proxy", Kind="connect-proxy", Proxy={"DestinationServiceName": "web"})
    put(site, "huge", Tags=["x" * 40_000])
    put(site, "neighbour", Meta=marks_of("another-cluster"))
    eventually(lambda: ids(site.server, "neighbour"))
    assert not {"copy", "web-proxy", "huge"} & set(site.server.consul.get("/v1/catalog/services"))
    assert homes(site.server, "consul") == ["server"] and set(homes(site.server, "nomad")) == {"server"}
    eventually(lambda: site.server.log.read_text().count("is over 32,768 bytes") == 1)


def test_changing_a_mirrored_entry_is_refused(site):
    put(site, "fixed")
    eventually(lambda: ids(site.server, "fixed"))
    node, service = {"Node": "far", "Address": "192.0.2.7"}, {"ID": "fixed", "Service": "fixed"}
    for path, body in [
        ("agent/service/deregister/fixed", None),
        ("agent/check/deregister/fixed-up", None),
        ("catalog/deregister", {"Node": "far"}),
        ("catalog/deregister", {"Node": "far", "ServiceID": "fixed"}),
        ("catalog/deregister", {"Node": "far", "CheckID": "fixed-up"}),
        ("catalog/register", node | {"Service": service}),
        ("catalog/register", node | {"Check": {"CheckID": "fixed-up", "Status": "critical"}}),
        ("catalog/register", node | {"Address": "192.0.2.8", "Service": {"Service": "other"}}),
        ("txn", [{"Service": {"Verb": "delete", "Node": "far", "Service": service}}]),
        ("txn", [{"Service": {"Verb": "set", "Node": "far", "Service": service}}]),
        ("txn", [{"Check": {"Verb": "delete", "Check": {"Node": "far", "CheckID": "fixed-up"}}}]),
        ("txn", [{"Node": {"Verb": "delete", "Node": {"Node": "far"}}}]),
    ]:
        answer = site.node.consul.request("PUT", f"/v1/{path}", body)
        assert (answer.status, "the real Consul" in answer.text) == (409, True), (path, body, answer.text)
    assert "the real Consul" in site.node.api.request("DELETE", "/v1/service/fixed/fixed").text
    site.server.api.put("/v1/system/gc")
    assert ids(site.server, "fixed", "?passing") == ["fixed"]
    read = site.server.consul.put(
        "/v1/txn", [{"Service": {"Verb": "get", "Node": "far", "Service": service}}]
    )
    assert read["Results"][0]["Service"]["Port"] == 80


@pytest.mark.lengthy
@pytest.mark.parametrize("rules", READS.splitlines())
def test_a_token_that_loses_a_right_wipes_nothing(site, rules):
    put(site, "kept")
    eventually(lambda: ids(site.server, "kept"))
    (policy,) = site.token["Policies"]
    site.real.put(f"/v1/acl/policy/{policy['ID']}", policy | {"Rules": rules})
    put(site, "kept", Port=81)  # It wakes the query.
    eventually(lambda: "token needs service:read" in note(site, "kept")["Reason"])
    assert ids(site.server, "kept") == ["kept"]
    site.real.put(f"/v1/acl/policy/{policy['ID']}", policy | {"Rules": READS})
    eventually(lambda: note(site, "kept")["Cause"] == "mirrored")


@pytest.mark.lengthy
def test_the_mirror_outlasts_its_token_consul_and_the_server_but_not_the_bridge(site):
    server = site.server
    put(site, "last")
    eventually(lambda: ids(server, "last"))
    site.real.delete(f"/v1/acl/token/{site.token['AccessorID']}")
    put(site, "last", Port=81)
    eventually(lambda: "ACL not found" in note(site, "last")["Reason"])
    site.consul.kill()
    server.kill()
    server.start()
    assert resolved(server, "last.service.consul").data == ["192.0.2.7"]
    eventually(lambda: "cannot reach" in note(site, "last")["Reason"])
    assert "last confirmed at 20" in note(site, "last")["Reason"]

    server.stop()
    del server.config["consul"]
    server.start()
    eventually(lambda: server.consul.get("/v1/catalog/node/far") is None)
    assert set(server.consul.get("/v1/catalog/services")) == {"consul", "nomad", "nomad-client"}
    causes = [each["Cause"] for each in server.api.get("/v1/muster/history/last")["Changes"]]
    assert "the bridge to the real Consul was taken out of the config" in causes
