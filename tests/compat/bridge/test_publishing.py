"""Muster's instances in a real Consul with ACLs. The tests share one of each."""

from types import SimpleNamespace

import pytest

from tests.harness import jobs
from tests.harness.consul_bridge import BRIDGE_POLICY, bridged, published, settle_in_consul
from tests.harness.muster import Cluster
from tests.harness.network import private_network
from tests.harness.patient import open_ward
from tests.harness.waiting import eventually

pytestmark = pytest.mark.lengthy

POLICY = BRIDGE_POLICY + 'service "forbidden" { policy = "deny" }'


def web_job(name="web", count=1, **fields):
    service = jobs.service(name, Provider="consul", **fields)
    return jobs.web_job(name, Count=count, Services=[service])


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bridge")
    with private_network(), open_ward(folder, acl=True) as ward:
        consul = ward.start_consul("127.0.0.2")
        token = ward.consul_token(POLICY)["SecretID"]
        cluster = Cluster(folder)
        try:
            agent = cluster.add("agent", server={}, client={}, consul=bridged(consul, token)).start()
            eventually(lambda: agent.api.get("/v1/agent/health"))
            described = {"Tags": ["a", "é b"], "Meta": {"team": "x"}, "Weights": {"Passing": 7, "Warning": 2}}
            agent.run(web_job(count=2, **described))
            yield SimpleNamespace(ward=ward, consul=consul, cluster=cluster, agent=agent, token=token)
        finally:
            cluster.close()


def settled(site, count=2, name="web"):
    return settle_in_consul(site.cluster, site.consul, count, name)


def test_instances_are_published_as_they_are_described(site):
    row = settled(site)[0]
    service, node = row["Service"], row["Node"]
    marks = {"external-source": "muster", "muster-cluster": service["Meta"]["muster-cluster"]}
    assert service["ID"].startswith("_muster-task-")
    assert (service["Tags"], service["Weights"]) == (["a", "é b"], {"Passing": 7, "Warning": 2})
    assert service["Meta"] == marks | {"team": "x"}
    assert node["Meta"].items() >= (marks | {"muster-node": "agent"}).items()
    assert (node["Node"], service["Address"]) == (f"muster-{marks['muster-cluster'][:8]}-agent", "127.0.0.1")
    for name in ("consul", "nomad", "nomad-client"):
        assert published(site.consul, name) == []
