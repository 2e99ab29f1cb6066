"""Whatever is listed and is no workload can be deleted by its id, from any agent and for good."""

import shutil
from contextlib import ExitStack, closing

import pytest

from tests.harness.catalog import listed
from tests.harness.consul_face import (
    PASSING_TTL,
    PATIENT_HEARTBEAT,
    QUICK_HEARTBEAT,
    Cable,
    checks,
    consul_job,
    deregister,
    health,
    homes,
    ids,
    node_names,
    register,
    settle_in_consul,
)
from tests.harness.waiting import eventually

pytestmark = pytest.mark.lengthy

CATALOG = "/v1/catalog/deregister"


def by_agent_route(agent, service_id):
    return deregister(agent, service_id)


def by_catalog_route(agent, service_id):
    return agent.consul.request("PUT", CATALOG, {"ServiceID": service_id})


def by_nomads_route(agent, service_id, name="vault"):
    return agent.api.request("DELETE", f"/v1/service/{name}/{service_id}")


ROUTES = (by_agent_route, by_catalog_route, by_nomads_route)


def owned(agent):
    return {key for key in agent.consul.get("/v1/agent/services") if not key.startswith("_nomad-")}


def wait_for_report(owner, server, mark):
    """Reports are whole sets, so once this one is in, the server has all that the owner has."""
    register(owner, "mark", Tags=[mark])
    eventually(lambda: health(server, "mark", f"?tag={mark}"))


def test_any_agent_deletes_by_any_route_whoever_owns_it(cluster):
    server = cluster.start_server()
    agents = [server, cluster.start_node(server, "one"), cluster.start_node(server, "two")]
    for owner in agents:
        for asked in agents:
            for route in ROUTES:
                register(owner, "vault", ID="v1", Check=PASSING_TTL)
                assert ids(server, "vault") == ["v1"]
                assert route(asked, "v1").status == 200
                assert (health(server, "vault"), set(checks(server))) == ([], {"serfHealth"})
                eventually(lambda: not owned(owner) and not owner.consul.get("/v1/agent/checks"))  # noqa: B023
    for asked, route in zip(agents, ROUTES, strict=True):
        entry = {"Node": "far", "Address": "192.0.2.9", "Service": {"Service": "vault", "ID": "v1"}}
        asked.consul.put("/v1/catalog/register", entry)
        assert (route(asked, "v1").status, health(server, "vault")) == (200, [])
        assert deregister(asked, "v1").status == 404

    register(agents[1], "vault", ID="a/b é?", Check=PASSING_TTL | {"CheckID": "c"})
    agents[2].consul.put("/v1/agent/check/deregister/c")
    eventually(lambda: not agents[1].consul.get("/v1/agent/checks"))
    assert (ids(server, "vault"), set(checks(server))) == (["a/b é?"], {"serfHealth"})
    assert (deregister(agents[2], "a/b é?").status, health(server, "vault")) == (200, [])


@pytest.mark.parametrize("absence", ["killed", "frozen", "cut off"])
def test_what_is_deleted_while_its_owner_is_away_stays_deleted(cluster, absence):
    server = cluster.start_server(**PATIENT_HEARTBEAT)
    with closing(Cable(server)) as cable:
        owner = cluster.start_node(server, servers=[cable.address])
        for service_id in ("v0", "v1", "v2", "kept"):
            register(owner, "vault", ID=service_id, Check=PASSING_TTL)
        with ExitStack() as stack:
            if absence == "killed":
                owner.kill()
                stack.callback(owner.start)
            else:
                stack.enter_context(owner.frozen() if absence == "frozen" else cable.cut())
            for number, route in enumerate(ROUTES):
                assert route(server, f"v{number}").status == 200
            if absence == "cut off":
                owner.consul.put("/v1/agent/check/warn/service:v0")
            server.kill()
            server.start()
            index = server.consul.request("GET", "/v1/health/service/vault").headers["X-Consul-Index"]

        eventually(lambda: owned(owner) == {"kept"})
        wait_for_report(owner, server, "returned")
        owner.kill()
        owner.start()
        wait_for_report(owner, server, "restarted")
        reply = server.consul.request("GET", "/v1/health/service/vault")
        assert (ids(server, "vault"), reply.headers["X-Consul-Index"]) == (["kept"], index)
        register(owner, "vault", ID="v0")
        assert ids(server, "vault") == ["kept", "v0"]


def test_an_owner_needs_no_server_and_a_later_registration_outlives_a_deletion(cluster):
    server = cluster.start_server(**PATIENT_HEARTBEAT)
    with closing(Cable(server)) as cable:
        owner = cluster.start_node(server, servers=[cable.address])
        for service_id in ("again", "dropped"):
            register(owner, "vault", ID=service_id)
        with cable.cut():
            assert deregister(server, "again").status == deregister(owner, "dropped").status == 200
            register(owner, "vault", ID="again")
            register(owner, "vault", ID="new")
            assert deregister(owner, "elsewhere").status == 500
            owner.kill()
            owner.start()
        eventually(lambda: ids(server, "vault") == ["again", "new"])


def test_a_dead_node_that_is_deleted_from_the_catalog_returns_without_its_services(cluster):
    server = cluster.start_server(**QUICK_HEARTBEAT)
    node = cluster.start_node(server)
    register(node, "vault")
    assert server.consul.request("PUT", CATALOG, {"Node": "node"}).status == 409
    node.kill()
    eventually(lambda: checks(server, "critical"))
    server.consul.put(CATALOG, {"Node": "node"})
    assert node_names(server) == ["server"]
    node.start()
    wait_for_report(node, server, "returned")
    assert health(server, "vault") == []


def test_an_id_on_several_other_nodes_is_ambiguous(cluster):
    server = cluster.start_server()
    nodes = [cluster.start_node(server, name) for name in ("one", "two", "three")]
    for node in nodes:
        register(node, "vault")
    for route in ROUTES:
        reply = route(server, "vault")
        assert reply.status == 409
        assert "ambiguous: it is on one, three, two" in reply.text
    assert deregister(nodes[1], "vault").status == 200
    assert (deregister(nodes[1], "vault").status, homes(server, "vault")) == (409, ["one", "three"])
    nodes[0].consul.put(CATALOG, {"Node": "three", "ServiceID": "vault"})
    assert homes(server, "vault") == ["one"]


def test_what_runs_or_is_defined_in_a_file_is_refused_with_the_way_to_remove_it(cluster):
    server = cluster.start_server()
    node = cluster.add("node", client={"servers": [f"127.0.0.1:{server.config['ports']['rpc']}"]})
    node.config["service"] = {"name": "vault", "check": {"ttl": "1h", "status": "passing"}}
    node.start()
    server.run(consul_job())
    (web,) = settle_in_consul(cluster, server, 1)
    (workload,), (own,) = ids(server, "web"), ids(server, "nomad-client")
    (workloads_check,) = (key for key in checks(server) if key.startswith("_nomad-check-"))
    stop, file = f"muster alloc stop {web.allocation_id}", 'node.json on "node" defines it'

    for agent in (server, node):
        replies = [
            *((route(agent, "vault"), file) for route in ROUTES),
            *((route(agent, workload), stop) for route in ROUTES[:2]),
            *((route(agent, own), 'the agent "node" runs') for route in ROUTES[:2]),
            (agent.consul.request("PUT", "/v1/agent/check/deregister/service:vault"), file),
            (agent.consul.request("PUT", f"/v1/agent/check/deregister/{workloads_check}"), stop),
            (agent.consul.request("PUT", "/v1/agent/check/deregister/serfHealth"), "heartbeat"),
        ]
        for reply, words in replies:
            assert (reply.status, words in reply.text) == (409, True), reply.text
    for service_id in (workload, own, "vault"):
        service = {"Name": "impostor", "ID": service_id}
        assert node.consul.request("PUT", "/v1/agent/service/register", service).status == 409
        entry = {"Node": "node", "SkipNodeUpdate": True, "Service": service}
        assert node.consul.request("PUT", "/v1/catalog/register", entry).status == 409
    check = {"Name": "impostor", "ID": "service:vault", "TTL": "1h"}
    assert node.consul.request("PUT", "/v1/agent/check/register", check).status == 409
    assert settle_in_consul(cluster, server, 1) == [web]
    assert len(listed(server, "vault")) == 1


def test_it_stays_deleted_when_its_owner_returns_as_a_new_node(cluster):
    server = cluster.start_server(**QUICK_HEARTBEAT)
    node = cluster.start_node(server)
    for name in ("vault", "kept"):
        node.consul.put("/v1/agent/service/register", {"Name": name})
    node.kill()
    assert by_catalog_route(server, "vault").status == 200
    shutil.rmtree(node.data / "node")
    node.start()
    eventually(lambda: owned(node) == {"kept"} and server.consul.get("/v1/health/service/kept?passing"))
    assert server.consul.get("/v1/catalog/service/vault") == []
