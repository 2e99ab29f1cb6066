"""/v1/metrics on real agents."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import psutil
import pytest
from cryptography.x509 import load_pem_x509_certificate

from tests.harness.acl import new_token, start_closed, start_closed_node
from tests.harness.jobs import group, http_check, job, service, shell_task, web_job
from tests.harness.metrics import FRESH, PATH, Scrape, scrape
from tests.harness.muster import Cluster
from tests.harness.servers import three_servers
from tests.harness.waiting import eventually

INSTANCES = "muster_service_instances"


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """A server and a node, with ACLs and TLS. The last test of them ends the server."""
    with closing(Cluster(tmp_path_factory.mktemp("metrics")).use_tls()) as cluster:
        server = start_closed(cluster, "server", client=None, telemetry=FRESH)
        yield server, start_closed_node(cluster, server)
    assert not any("Traceback" in agent.log.read_text() for agent in cluster.agents)


def until(agent, holds):
    return eventually(lambda: holds(found := scrape(agent.api)) and found)


def test_each_agent_gives_only_its_own_roles_series(pair):
    server, node = pair
    of_server = until(server, lambda found: found.value("muster_loop_lag_seconds_count"))
    of_node = scrape(node.api)

    assert of_server.value("muster_server_is_leader") == of_server.value("nomad_nomad_heartbeat_active") == 1
    assert of_server.value("muster_server_is_stale") == 0
    assert of_server.by("status", "muster_nodes") == {"ready": 1}
    assert of_server.value("muster_commit_duration_seconds_sum") > 0
    assert of_node.value("muster_node_is_connected") == 1
    assert of_node.value("nomad_client_host_memory_total") == psutil.virtual_memory().total
    assert of_node.value("process_start_time_seconds") == pytest.approx(
        psutil.Process(node.process.pid).create_time(), abs=2
    )
    shared = ("process_", "muster_build_", "muster_loop_", "muster_certificate_", "muster_scrape_")
    assert all(name.startswith(shared) for name in of_server.names & of_node.names)
    for label, key in (("agent", "cert_file"), ("ca", "ca_file")):
        end = load_pem_x509_certificate(Path(node.config["tls"][key]).read_bytes()).not_valid_after_utc
        assert (
            of_node.value("muster_certificate_expiry_timestamp_seconds", certificate=label) == end.timestamp()
        )


def test_a_services_series_follow_it_and_go_with_it(pair):
    server, node = pair
    server.run(web_job())
    server.run(
        web_job(
            "ill",
            Services=[service("ill", Checks=[http_check(Type="tcp", Path="", PortLabel="unused")])],
            Networks=[{"DynamicPorts": [{"Label": "http"}, {"Label": "unused"}]}],
        )
    )
    huge = shell_task("main", "true", Resources={"MemoryMB": 900_000})
    server.run(job(group(huge, Count=3, Services=[service("huge")]), name="huge"))
    server.consul.put(
        "/v1/agent/service/register", {"Name": "db", "Check": {"TTL": "1h", "Status": "warning"}}
    )

    expected = {"web": {"passing": 1}, "ill": {"critical": 1}, "db": {"warning": 1}, "huge": {}}
    found = until(
        server,
        lambda found: (
            {name: found.by("status", "muster_service_checks", service=name) for name in expected} == expected
            and found.find("nomad_nomad_blocked_evals_job_memory", job="huge")
        ),
    )
    found = scrape(server.api)
    assert found.by("state", INSTANCES, service="huge") == {"missing": 3}
    assert found.by("verdict", "muster_service_verdict", service="huge") == {"down": 1}
    assert found.by("service", "muster_service_listed_instances") == {"web": 1, "db": 1}
    for each in server.api.get("/v1/muster/services"):
        assert {
            state: found.value(INSTANCES, service=each["Name"], state=state) for state in each["Counts"]
        } == each["Counts"]
    until(node, lambda found: found.value("nomad_client_allocations_running") == 2)
    until(node, lambda found: found.value("muster_catalog_delay_seconds_count") >= 4)

    for name in ("web", "ill", "huge"):
        server.api.delete(f"/v1/job/{name}?purge=true")
    server.consul.put("/v1/agent/service/deregister/db")
    for agent in pair:
        until(agent, lambda found: not any("namespace" in each.labels for each in found.samples))


def test_names_need_read_job_in_their_namespace(pair):
    server, _ = pair
    for name in ("shop", "vault"):
        server.api.post("/v1/namespace", {"Name": name})
        sleeper = group(
            shell_task("main", "exec sleep 900"), Services=[service(f"{name}-service", Checks=[])]
        )
        server.run(job(sleeper, name=f"{name}-job", Namespace=name))
    secret = new_token(server.api, 'namespace "shop" { policy = "read" }')["SecretID"]

    for agent in pair:
        until(agent, lambda found: "shop-job" in found.text and "vault-job" in found.text)
        for path in (PATH, "/v1/metrics"):
            anonymous, reader = (agent.api.with_token(each).request("GET", path) for each in ("", secret))
            assert (anonymous.status, reader.status) == (200, 200)
            assert "shop" not in anonymous.text and "shop-job" in reader.text
            for reply in (anonymous, reader):
                assert "vault" not in reply.text
                assert reply.headers["X-Nomad-Results-Filtered-By-ACLs"] == "true"
        assert agent.api.with_token("expired").request("GET", PATH).status == 403
    eventually(lambda: scrape(server.api.with_token("")).by("verdict", "muster_services") == {"healthy": 2})


def test_the_command_prints_either_format(pair):
    server, _ = pair
    gauges = json.loads(server.cli("operator", "metrics").stdout)["Gauges"]
    assert {"Name": "muster.server.is_leader", "Value": 1, "Labels": {}} in gauges
    text = server.cli("operator", "metrics", "-format", "prometheus").stdout
    assert Scrape(text).value("muster_server_is_leader") == 1
    reply = server.api.request("GET", "/v1/metrics?format=xml")
    assert (reply.status, 'not "xml"' in reply.text) == (400, True)


@pytest.mark.lengthy
def test_a_node_tells_of_its_eligibility_and_of_a_server_that_is_gone(pair):
    server, node = pair
    (record,) = server.api.get("/v1/nodes")
    server.api.post(f"/v1/node/{record['ID']}/eligibility", {"Eligibility": "ineligible"})
    until(node, lambda found: found.find("nomad_client_uptime", node_scheduling_eligibility="ineligible"))
    assert scrape(server.api).value("muster_nodes_ineligible") == 1

    server.kill()
    node.stop()
    node.config["telemetry"] = FRESH
    node.spawn()  # Now nobody can tell it what the token may see.
    found = until(node, lambda found: found.value("muster_catalog_backlog_seconds") > 0)
    assert found.value("muster_node_is_connected") == found.value("muster_catalog_delay_seconds_count") == 0
    assert "shop" not in found.text


def test_the_telemetry_block_shapes_the_answer_and_scrapes_share_it(cluster):
    telemetry = {
        "collection_interval": "1h",
        "disable_hostname": True,
        "prefix_filter": ["-nomad.client", "+nomad.client.uptime"],
        "prometheus_metrics": False,
        "publish_names_without_token": True,
    }
    agent = start_closed(cluster, telemetry=telemetry)
    agent.run(job(group(shell_task("main", "true")), name="open", Type="batch"))
    anonymous = agent.api.with_token("")

    with ThreadPoolExecutor(8) as pool:
        (body,) = set(pool.map(lambda _: anonymous.request("GET", "/v1/metrics").body, range(16)))
    gauges = json.loads(body)["Gauges"]
    assert [each["Name"] for each in gauges if each["Name"].startswith("nomad.client")] == [
        "nomad.client.uptime"
    ]
    assert {"namespace": "default", "job": "open", "task_group": "app"} in [each["Labels"] for each in gauges]
    assert anonymous.request("GET", PATH).status == 415


@pytest.mark.lengthy
def test_only_the_leader_gives_the_clusters_series(tmp_path):
    def only_the_leader_does(servers, statuses):
        found = {each: scrape(each.api) for each in servers}
        (leader,) = (each for each in servers if found[each].value("muster_server_is_leader"))
        assert [each for each in servers if any(name.startswith("nomad_") for name in found[each].names)] == [
            leader
        ]
        assert not any(each.value("muster_server_is_stale") for each in found.values())
        return found[leader].by("status", "muster_servers") == statuses and leader

    with three_servers(tmp_path) as servers:
        leader = eventually(lambda: only_the_leader_does(servers.all, {"alive": 3}))
        leader.stop(signal.SIGTERM)
        rest = [each for each in servers.all if each is not leader]
        eventually(lambda: only_the_leader_does(rest, {"alive": 2, "failed": 1}))

        with servers.etcd.members[0].frozen():
            for each in rest:
                until(
                    each,
                    lambda found: (
                        found.value("muster_server_stale_seconds") and "muster_nodes" not in found.names
                    ),
                )
