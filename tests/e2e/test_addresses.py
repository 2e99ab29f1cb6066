"""Every address that the catalog gives for a bridge or a container leads to the task, on real ones."""

import json
import re

import pytest

from tests.harness import jobs
from tests.harness.api import Api
from tests.harness.bridges import bridged, require_cni
from tests.harness.dns import dig
from tests.harness.docker import IDLE, IMAGE, container_task
from tests.harness.docker_site import docker_site
from tests.harness.programs import require_nomad
from tests.harness.waiting import eventually
from tests.unit.placement.support import network

pytestmark = pytest.mark.lengthy

# It answers /who with its allocation's id.
SERVE = f"echo $NOMAD_ALLOC_ID > /www/who; httpd -p 80 -h /www; {IDLE}"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    require_cni()
    with docker_site(tmp_path_factory.mktemp("addresses")) as opened:
        yield opened.agent, opened.engine


def service(name, mode, check_mode="", **fields):
    return jobs.service(name, AddressMode=mode, Checks=[jobs.http_check(AddressMode=check_mode)], **fields)


def listed(agent, name):
    """The one address that both APIs and DNS give, once it leads to the instance's own allocation."""

    def agreed():
        (entry,) = agent.api.get(f"/v1/service/{name}")
        address, port = entry["Address"], entry["Port"]
        (healthy,) = agent.consul.get(f"/v1/health/service/{name}?passing")
        assert (healthy["Service"]["Address"], healthy["Service"]["Port"]) == (address, port)
        dns = agent.config["ports"]["dns"]
        assert dig(dns, f"{name}.service.consul A").data == [address]
        assert [each.split()[2] for each in dig(dns, f"{name}.service.consul SRV").data] == [str(port)]
        assert Api(port, address).request("GET", "/who", timeout=10).text.strip() == entry["AllocID"]
        return address, port

    return eventually(agreed, interval=0.2)


def allocation_of(agent, job):
    (stub,) = eventually(lambda: agent.api.get(f"/v1/job/{job}/allocations"))
    return agent.api.get(f"/v1/allocation/{stub['ID']}")


def host_side(allocation):
    (port,) = allocation["AllocatedResources"]["Shared"]["Ports"]
    return port["HostIP"], port["Value"]


@pytest.mark.parametrize("provider", ["nomad", "consul"])
def test_a_bridge_is_listed_at_the_host_or_at_its_own_address(site, provider):
    agent, _ = site
    of_group = [
        service(f"{provider}-auto", "auto"),
        service(f"{provider}-alloc", "alloc"),
        service(f"{provider}-number", "alloc", "alloc", PortLabel="80"),
        service(f"{provider}-named", "auto", PortLabel="80", Address="${NOMAD_ALLOC_IP_http}"),
    ]
    of_task = [service(f"{provider}-driver", "driver", "driver")]
    for each in (*of_group, *of_task):
        each["Provider"] = provider
    task = container_task("web", SERVE, fields={"Services": of_task})
    agent.run(jobs.job(jobs.group(task, Networks=bridged(http=80), Services=of_group), name=provider))

    found = {
        each: listed(agent, f"{provider}-{each}") for each in ("auto", "alloc", "number", "named", "driver")
    }

    allocation = allocation_of(agent, provider)
    address, port = host_side(allocation)
    assert found.pop("auto") == (address, port)
    assert set(found.values()) == {(allocation["NetworkStatus"]["Address"], 80)}
    for options in ({}, {"program": require_nomad()}):
        shown = agent.cli("alloc", "status", allocation["ID"], **options).stdout
        assert 'Allocation Addresses (mode = "bridge"):' in shown
        assert re.search(rf"http +yes +{address}:{port} -> 80\n", shown)
    done = agent.cli("doctor", "-json", "-settle=0s")
    assert json.loads(done.stdout) == {"Findings": [], "Blind": []}, done.stderr


def test_the_catalog_follows_a_container_to_its_new_address(site):
    agent, engine = site
    # Docker gives out the lowest free address, so the task moves to this one's.
    engine.cli("run", "--detach", "--name", "squatter", IMAGE)
    vacated = engine.inspect("squatter")["NetworkSettings"]["IPAddress"]
    fields = {
        "Resources": {"CPU": 20, "MemoryMB": 64, "Networks": network(http=0)},
        "Services": [service("inside", "driver", "driver"), service("outside", "auto")],
    }
    task = container_task("web", SERVE, fields=fields, port_map=[{"http": 80}])
    agent.run(jobs.job(jobs.group(task, Networks=[]), name="older"))
    address, port = listed(agent, "inside")
    assert (address != vacated, port) == (True, 80)

    engine.cli("rm", "--force", "squatter")
    allocation = allocation_of(agent, "older")
    agent.api.post(f"/v1/client/allocation/{allocation['ID']}/restart", {})

    eventually(lambda: listed(agent, "inside") == (vacated, 80))
    assert listed(agent, "outside") == host_side(allocation)


def test_a_container_in_a_network_of_the_users_is_listed_there_by_default(site):
    agent, engine = site
    engine.cli("network", "create", "--subnet", "192.0.2.0/24", "shop")
    fields = {"Services": [service("shop", "auto")]}
    task = container_task("web", SERVE, fields=fields, network_mode="shop", ports=["http"])
    agent.run(jobs.job(jobs.group(task, Networks=network(http={"To": 80})), name="shop"))
    assert listed(agent, "shop") == ("192.0.2.2", 80)


def test_variables_that_multiply_fail_the_task_with_the_cause(site):
    agent, _ = site
    task = jobs.task("t", "/bin/true", Meta={"a": "x" * 100_000}, Env={"B": "${NOMAD_META_a}" * 8000})
    once = {"Attempts": 0, "Unlimited": False}
    agent.run(jobs.job(jobs.group(task, ReschedulePolicy=once), name="large", Type="batch"))
    eventually(lambda: allocation_of(agent, "large")["ClientStatus"] == "failed")
    shown = agent.cli("alloc", "status", allocation_of(agent, "large")["ID"]).stdout
    assert "in its env come to 800,000,000 characters; the limit is 1,048,576" in shown
