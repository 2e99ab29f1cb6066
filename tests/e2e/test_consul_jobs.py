"""The fields that a job has for Consul, as Consul's face shows them."""

import sys

from tests.harness import grpc_server, jobs
from tests.harness.catalog import settle, states
from tests.harness.waiting import eventually


def entries(agent, name="web"):
    return agent.consul.get(f"/v1/health/service/{name}")


def test_a_services_fields_reach_its_entry_and_change_in_place(cluster, agent):
    def run(**fields):
        service = jobs.service(Provider="consul", CanaryTags=["new"], CanaryMeta={"new": "yes"}, **fields)
        agent.run(jobs.web_job(Services=[service]))

    run(Tags=["old"])
    (web,) = settle(cluster, agent, 1)
    own = {"Address": "127.0.0.1", "Port": web.ports[0]}
    implied = {"lan_ipv4": own, "wan_ipv4": own}
    before = entries(agent)[0]["Service"]
    assert (before["Tags"], before["Meta"]) == (["old"], {"external-source": "nomad"})
    assert (before["Weights"], before["TaggedAddresses"]) == ({"Passing": 1, "Warning": 1}, implied)

    run(
        Tags=["old"],
        Weights={"Passing": 5},
        EnableTagOverride=True,
        Meta={"${NOMAD_JOB_ID}": "${NOMAD_ALLOC_INDEX}"},
        TaggedAddresses={"wan": "192.0.2.1", "six": "[2001:db8::1]:443", "own": "${NOMAD_ADDR_http}"},
    )
    tagged = {"wan": own | {"Address": "192.0.2.1"}, "six": {"Address": "2001:db8::1", "Port": 443}}
    expected = {
        "Weights": {"Passing": 5, "Warning": 1},
        "Meta": {"external-source": "nomad", "web": "0"},
        "TaggedAddresses": implied | tagged | {"own": own},
        "EnableTagOverride": True,
    }
    eventually(lambda: entries(agent)[0]["Service"].items() >= expected.items())
    assert cluster.tasks("web") == [web]


def test_a_grpc_check_follows_the_service_that_it_names(cluster, agent):
    def run(name):
        check = jobs.http_check(Type="grpc", Path="", GRPCService=name, AddressMode="host")
        service = jobs.service(Provider="consul", Address="web.invalid", Checks=[check])
        task = jobs.task("web", sys.executable, "-I", grpc_server.__file__, "${NOMAD_PORT_http}", "web.Cart")
        agent.run(jobs.job(jobs.group(task, Services=[service])))

    run("${NOMAD_JOB_ID}.Cart")
    eventually(lambda: states(agent) == ["ready"])
    (before,) = cluster.tasks("web")
    run("web.Other")
    eventually(lambda: "does not know that service" in entries(agent)[0]["Checks"][-1]["Output"])
    assert (states(agent), cluster.tasks("web")) == (["starting"], [before])
