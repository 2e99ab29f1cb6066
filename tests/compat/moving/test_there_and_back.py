"""The steps of docs/moving.md: an app behind Traefik goes from real Nomad to Muster and back, under load."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from tests.compat.moving.machine import NAME, SERVICES, machine_with_nomad
from tests.harness.api import Api
from tests.harness.processes import processes_in
from tests.harness.traefik import consul_catalog_provider, real_traefik
from tests.harness.traffic import Traffic
from tests.harness.waiting import eventually

NOMAD, MUSTER, BOTH = ("nomad",), ("muster",), ("nomad", "muster")
ENOUGH = 10  # Requests at each stage.


class ShopTraffic(Traffic):
    service = "front"

    @staticmethod
    def read(reply):
        """The front, the back that it called, and the front that the back called."""
        return tuple(map(int, reply.text.split()))


@contextmanager
def shop_on_nomad(folder):
    with machine_with_nomad(folder) as machine:
        machine.open_shop()
        with real_traefik(folder, consul_catalog_provider(machine.consul)) as traefik:
            eventually(lambda: traefik.request("front", "/version").status == 200)
            with ShopTraffic(traefik).flowing() as traffic:
                yield machine, traffic
    print(traffic.summary())


def assert_lists_just(api, processes):
    for name in SERVICES:
        running = sorted(port for (service, _), (_, port) in processes.items() if service == name)
        for query in ("", "?passing"):
            listed = api.get(f"/v1/health/service/{name}{query}")
            assert sorted(each["Service"]["Port"] for each in listed) == running


def reach(machine, traffic, *, has_bridge=True, **places):
    """Waits until the services run just there, both catalogs list just them, and each of them serves."""

    def settled():
        processes = machine.processes()
        assert set(processes) == {(name, side) for name, sides in places.items() for side in sides}
        for api in (machine.consul, *([machine.agent.consul] if has_bridge else [])):
            assert_lists_just(api, processes)
        fronts = [port for (name, _), (_, port) in processes.items() if name == "front"]
        assert traffic.traefik.backends("front") == sorted(f"http://127.0.0.1:{port}" for port in fronts)
        return processes

    processes = eventually(settled)
    since = len(traffic.answers)
    front, back = ({processes[name, side][0] for side in places[name]} for name in ("front", "back"))

    def each_serves():
        answers = traffic.answers[since:][-2 * ENOUGH :]
        assert [set(hop) for hop in zip(*answers, strict=True)] == [front, back, front], traffic.summary()
        return len(answers) >= ENOUGH

    eventually(each_serves)
    for (name, _), (pid, port) in processes.items():
        assert Api(port).request("GET", "/settings").text == f"{pid} fresh {name}-secret"
    with ThreadPoolExecutor() as pool:
        for report in pool.map(machine.doctor, BOTH if has_bridge else NOMAD):
            assert report == {"Findings": [], "Blind": []}
    assert settled() == processes
    assert not traffic.lost_without_a_stall, (traffic.summary(), machine.complaints())


def whole_catalog(machine):
    """Every node, service and check of the real Consul, less results and what a new allocation changes."""
    nodes = machine.consul.get("/v1/internal/ui/nodes")
    for node in nodes:
        assert node["TaggedAddresses"], f"no agent has written the node {node['Node']}"
        for service in node["Services"]:
            if service["Service"] in SERVICES:
                service["ID"] = re.sub(r"^_nomad-task-.{36}", "ALLOCATION", service["ID"])
                del service["Port"], service["TaggedAddresses"]
        for check in node["Checks"]:
            if check["ServiceName"] in SERVICES:
                del check["CheckID"], check["ServiceID"]
            del check["Output"], check["Status"]
        for kind in ("Services", "Checks"):
            for each in node[kind]:
                del each["CreateIndex"], each["ModifyIndex"]
            node[kind].sort(key=json.dumps)
    return nodes


@pytest.mark.lengthy
def test_an_app_is_moved_one_service_at_a_time_and_moved_back(tmp_path):
    with shop_on_nomad(tmp_path) as (machine, traffic):
        machine.write_config()
        at_the_start = eventually(lambda: whole_catalog(machine))
        machine.start_muster()
        machine.run_import("-apply")
        assert [node["Name"] for node in machine.agent.api.get("/v1/nodes")] == [NAME]
        reach(machine, traffic, front=NOMAD, back=NOMAD)

        # The back moves first each way, so that the template and DNS each cross the bridge both ways.
        machine.muster("job", "start", "back")
        reach(machine, traffic, front=NOMAD, back=BOTH)
        machine.nomad("job", "stop", "-detach", "back")
        reach(machine, traffic, front=NOMAD, back=MUSTER)

        machine.run_import("-apply", "-job", "front")
        machine.muster("job", "start", "front")
        reach(machine, traffic, front=BOTH, back=MUSTER)
        machine.nomad("job", "stop", "-detach", "front")
        reach(machine, traffic, front=MUSTER, back=MUSTER)

        machine.run_on_nomad("back")
        reach(machine, traffic, front=MUSTER, back=BOTH)
        machine.muster("job", "stop", "back")
        reach(machine, traffic, front=MUSTER, back=NOMAD)

        machine.run_on_nomad("front")
        reach(machine, traffic, front=BOTH, back=NOMAD)
        machine.muster("job", "stop", "front")
        reach(machine, traffic, front=NOMAD, back=NOMAD)

        eventually(lambda: machine.muster("operator", "bridge", "status"))
        assert machine.agent.stop() == 0
        eventually(lambda: not [*machine.cluster.processes(), *processes_in(machine.data["muster"])])
        reach(machine, traffic, has_bridge=False, front=NOMAD, back=NOMAD)
        assert whole_catalog(machine) == at_the_start
        assert {each["Status"] for each in machine.consul.get("/v1/health/state/any")} == {"passing"}
    assert not traffic.lost_without_a_stall, traffic.summary()
    assert "Traceback" not in machine.agent.log.read_text()


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["publish=false", "address=127.0.0.1:1"])
def test_without_the_bridge_the_same_steps_do_lose_requests(tmp_path, fault):
    """The front does not find the back. With no bridge at all, the back does not find the front either."""
    with shop_on_nomad(tmp_path) as (machine, traffic):
        machine.write_config("-set", f"consul.bridge.{fault}")
        machine.start_muster()
        machine.run_import("-apply")
        machine.muster("job", "start", "back")
        new_back = Api(machine.processes()["back", "muster"][1])
        finds_the_front = fault == "publish=false"
        eventually(lambda: new_back.request("GET", "/order").status == (200 if finds_the_front else 500))
        machine.nomad("job", "stop", "-detach", "back")
        eventually(lambda: traffic.lost_without_a_stall > ENOUGH)
        assert set(traffic.lost) == {500}
