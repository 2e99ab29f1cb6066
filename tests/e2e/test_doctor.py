"""The doctor's rule is Muster's own, so it finds nothing in Muster, whatever the instances' health."""

import json

from muster import __version__
from tests.harness import jobs
from tests.harness.consul_face import register, settle_in_consul
from tests.harness.mesh import members, mesh_cluster, mesh_job
from tests.harness.waiting import eventually


def test_the_doctor_finds_no_drift_in_muster(agent):
    sick = jobs.service("sick", Checks=[jobs.http_check(Type="tcp", Path="", PortLabel="closed")])
    network = [{"DynamicPorts": [{"Label": "http"}, {"Label": "closed"}]}]
    services = [jobs.service("web"), sick]
    agent.run(jobs.web_job(Services=services, Networks=network, Count=2))
    agent.run(jobs.web_job("other", Services=[jobs.service("other", Provider="consul")]))
    eventually(lambda: len(agent.api.get("/v1/service/web")) == 2 and agent.api.get("/v1/service/other"))

    done = agent.cli("doctor", "-json", "-consul=false", "-settle=0s")

    assert json.loads(done.stdout) == {"Findings": [], "Blind": []}
    assert "Read 3 allocations and 5 entries" in done.stderr


def test_the_doctor_finds_no_drift_on_either_port(cluster):
    server = cluster.start_server()
    node = cluster.start_node(server)
    closed = jobs.http_check(Type="tcp", Path="", PortLabel="closed")
    services = [
        jobs.service("web", Provider="consul"),
        jobs.service("sick", Provider="consul", Checks=[closed]),
    ]
    network = [{"DynamicPorts": [{"Label": "http"}, {"Label": "closed"}]}]
    server.run(jobs.web_job(Services=services, Networks=network, Count=2))
    server.run(jobs.web_job("native"))
    register(node, "vault", Check={"TTL": "1h"})
    settle_in_consul(cluster, server, 2)
    eventually(lambda: server.api.get("/v1/service/native"))

    for agent in (server, node):
        # Both agents have one address here, so the doctor cannot guess the node's port.
        agents = f"-consul-agents=http://{{address}}:{node.consul.port}"
        done = agent.cli("doctor", "-json", "-settle=0s", agents)
        assert json.loads(done.stdout) == {"Findings": [], "Blind": []}, done.stderr
        assert "Read 3 allocations" in done.stderr
        assert done.stderr.count(f"Muster {__version__}, ") == 2 and "tested on" not in done.stderr


def test_the_doctor_finds_no_drift_in_a_mesh(tmp_path):
    with mesh_cluster(tmp_path, nodes=1) as mesh:
        mesh.server.run(mesh_job("db"))
        mesh.server.run(mesh_job("web", upstream="db"))
        for name in ("db", "web"):
            members(mesh, name)

        done = mesh.server.cli("doctor", "-json", "-settle=0s")

        assert json.loads(done.stdout) == {"Findings": [], "Blind": []}, done.stderr
        assert "Read 2 allocations" in done.stderr
