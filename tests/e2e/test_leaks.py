"""Jobs come and go while the agent is killed at random moments, and the machine ends as it began."""

import os
import random
import time
from contextlib import closing

import pytest

from tests.harness import jobs
from tests.harness.bridges import bridged, fetch, require_cni, serving_task
from tests.harness.catalog import listed
from tests.harness.docker import Engine
from tests.harness.leftovers import Inventory, on_a_machine_of_its_own
from tests.harness.muster import Cluster
from tests.harness.waiting import eventually

DRIVERS = ("docker", "exec", "raw_exec")
KINDS = {
    "addresses",
    "cgroups",
    "containers",
    "files",
    "firewall",
    "interfaces",
    "mounts",
    "namespaces",
    "processes",
}


def group_of(name, drivers, mode):
    ports = {f"p{number}": 8000 + number for number in range(len(drivers))}
    tasks = [
        serving_task(driver, port, port, text=name, **({} if mode == "bridge" else {"ports": [port]}))
        for driver, port in zip(drivers, ports, strict=True)
    ]
    networks = (
        bridged(**ports) if mode == "bridge" else [{"DynamicPorts": [{"Label": each} for each in ports]}]
    )
    services = [jobs.service(name, PortLabel=port, Checks=[]) for port in ports]
    return jobs.group(*tasks, name=name, Networks=networks, Services=services)


class Rounds:
    def __init__(self, agent, inventory, seed):
        self.agent, self.inventory, self.random = agent, inventory, random.Random(seed)

    def start(self, name, groups):
        self.agent.run(jobs.job(*groups, name=name))

    def wait_until_served(self, groups):
        def is_served(group):
            instances = listed(self.agent, group["Name"])
            return [fetch(each) for each in instances] == [group["Name"]] * len(group["Tasks"])

        eventually(lambda: all(map(is_served, groups)), timeout=120, interval=0.1)

    def purge(self, name):
        allocations = eventually(lambda: self.agent.api.get(f"/v1/job/{name}/allocations"))
        self.inventory.allocation_ids.update(each["ID"] for each in allocations)
        self.agent.api.delete(f"/v1/job/{name}?purge=true")

    def kill_soon(self):
        time.sleep(self.random.uniform(0, self.random.choice((0.3, 1.2))))
        self.agent.kill()
        self.agent.start()

    def play(self, name):
        """The next round does not wait for the end of this one."""
        choose = self.random.choice
        groups = [
            group_of(f"{name}-{mode}", self.random.sample(DRIVERS, count), mode)
            for mode, count in (("bridge", choose((1, 2))), ("host", 1))
        ]
        moment = choose(("starting", "abandoned", "stopping"))
        print(name, moment, [[task["Driver"] for task in group["Tasks"]] for group in groups], flush=True)
        self.start(name, groups)
        if moment != "stopping":
            self.kill_soon()
        if moment != "abandoned":
            self.wait_until_served(groups)
        self.purge(name)
        if moment == "stopping":
            self.kill_soon()


def play(folder, count, seed):
    require_cni()
    with closing(Engine()) as engine, closing(Cluster(folder)) as cluster:
        agent = engine.equip(cluster.add("agent", server={}, client={})).start()
        try:
            rounds = Rounds(agent, Inventory(cluster, agent, engine), seed)
            everything = [group_of("all-bridge", DRIVERS, "bridge"), group_of("all-host", ["exec"], "host")]
            rounds.start("all", everything)
            rounds.wait_until_served(everything)
            # With no agent to clear them away, these are the leaks that the checks must be able to see.
            rounds.inventory.allocation_ids.update(each["ID"] for each in agent.api.get("/v1/allocations"))
            agent.kill()
            assert set(rounds.inventory.added()) == KINDS
            agent.start()
            rounds.purge("all")
            for number in range(count):
                rounds.play(f"round{number}")
            rounds.inventory.wait_until_nothing_is_added()
        finally:
            print(log := agent.log.read_text())
    assert "Traceback" not in log


@pytest.mark.lengthy
def test_nothing_is_left_after_a_few_rounds(tmp_path):
    on_a_machine_of_its_own(lambda _: play(tmp_path, 3, seed=1))


@pytest.mark.slow
@pytest.mark.timeout(3600)
def test_nothing_is_left_after_200_rounds(tmp_path):
    print("SEED", seed := int(os.environ.get("SEED") or random.randrange(10**6)))
    on_a_machine_of_its_own(lambda _: play(tmp_path, 200, seed))
