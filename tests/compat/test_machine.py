"""One client config and one job, given to real Nomad and to Muster on the same machine.

Neither names cores: Nomad would write them to a cgroup that every Nomad on the machine shares.
"""

import subprocess
from contextlib import closing
from dataclasses import dataclass

import pytest

from tests.harness import nomad
from tests.harness.api import Api
from tests.harness.jobs import group, job, service, shell_task
from tests.harness.muster import Cluster
from tests.harness.network import private_network
from tests.harness.programs import clean_environment, require_nomad
from tests.harness.waiting import eventually

CLIENT = """
client {
  node_pool         = "gpu"
  node_class        = "big"
  node_max_allocs   = 30
  cpu_total_compute = 100000
  memory_total_mb   = 100000
  disk_total_mb     = 50000
  reserved {
    cpu            = 100
    memory         = 200
    disk           = 300
    reserved_ports = "22,80-82"
  }
  host_network "six" {
    cidr           = "::1/128"
    interface      = "lo"
    reserved_ports = "90"
  }
}
"""
SAME_ATTRIBUTES = """
    cpu.arch cpu.numcores cpu.totalcompute driver.raw_exec kernel.arch kernel.name
    kernel.version memory.totalbytes nomad.service_discovery nomad.version os.name unique.hostname
    unique.network.ip-address
""".split()  # noqa: SIM905
# They describe what Muster does not have or use.
NOMADS_OWN = (
    "plugins.",
    "nomad.bridge.",
    "nomad.revision",
    "kernel.landlock",
    "cpu.frequency.",
    "cpu.numcores.",
)


@dataclass
class Side:
    node: dict
    allocation: dict
    environment: dict
    status: str


def _job():
    ports = [{"Label": "http", "Value": 7001}, {"Label": "six", "Value": 7002, "HostNetwork": "six"}]
    main = shell_task(
        "main",
        "env > local/new; mv local/new local/env; exec sleep 600",
        Resources={"CPU": 30, "MemoryMB": 20, "MemoryMaxMB": 50},
        Env={"NOMAD_WHERE": "${node.class} ${node.pool} ${attr.nomad.version}"},
        KillSignal="SIGUSR2",
    )
    plain = shell_task("plain", "exec sleep 600")
    app = group(main, plain, Networks=[{"ReservedPorts": ports}], Services=[service()])
    return job(app, NodePool="gpu", Type="batch")


def _observe(api: Api, data, document):
    api.put("/v1/operator/scheduler/configuration", {"MemoryOversubscriptionEnabled": True})
    api.put("/v1/jobs", {"Job": document})
    stub, *_ = eventually(lambda: api.get("/v1/job/web/allocations"))
    lines = eventually((data / "alloc" / stub["ID"] / "main/local/env").read_text).splitlines()
    eventually(lambda: api.get(f"/v1/allocation/{stub['ID']}")["ClientStatus"] == "running")
    command = [require_nomad(), "node", "status", "-verbose", stub["NodeID"]]
    return Side(
        node=api.get(f"/v1/node/{stub['NodeID']}"),
        allocation=api.get(f"/v1/allocation/{stub['ID']}"),
        environment=dict(line.split("=", 1) for line in lines if line.startswith("NOMAD_")),
        status=subprocess.check_output(command, env=clean_environment(NOMAD_ADDR=api.url), text=True),
    )


@pytest.fixture(scope="module")
def sides(tmp_path_factory):
    folder = tmp_path_factory.mktemp("machine")
    with private_network(), closing(Cluster(folder)) as cluster, pytest.MonkeyPatch.context() as patch:
        patch.setattr(nomad, "_CONFIG", nomad._CONFIG + CLIENT.replace("{", "{{").replace("}", "}}"))
        with nomad.real_nomad(folder / "nomad") as peer:
            theirs = _observe(peer.api, folder / "nomad/data", _job())
            stored = peer.api.get("/v1/job/web")
        (folder / "client.hcl").write_text(CLIENT)
        agent = cluster.add("agent", server={}, client={})
        command = [*agent.command(), "-config", str(folder / "client.hcl")]
        patch.setattr(agent, "command", lambda: command)
        agent.start()
        eventually(lambda: agent.api.get("/v1/nodes"))
        # Nomad adds this one to a group that has a Consul service.
        consul = {"LTarget": "${attr.consul.version}", "Operand": "semver", "RTarget": ">= 1.8.0"}
        stored["TaskGroups"][0]["Constraints"].append(consul)
        yield theirs, _observe(agent.api, agent.data, stored), stored


def test_a_job_that_nomad_stored_runs_with_the_constraints_that_it_added(sides):
    _, ours, stored = sides
    targets = {each["LTarget"] for each in stored["TaskGroups"][0]["Constraints"]}
    assert targets >= {
        f"${{attr.{name}}}" for name in ("os.signals", "nomad.service_discovery", "nomad.version")
    }
    assert ours.allocation["ClientStatus"] == "running"


def test_a_node_has_nomads_attributes(sides):
    theirs, ours = (side.node["Attributes"] for side in sides[:2])
    assert {name: ours[name] for name in SAME_ATTRIBUTES} == {name: theirs[name] for name in SAME_ATTRIBUTES}
    assert [name for name in theirs if name not in ours and not name.startswith(NOMADS_OWN)] == []
    assert set(theirs["os.signals"].split(",")) - set(ours["os.signals"].split(",")) == {"SIGNULL"}


def test_a_node_shows_its_config_as_nomads_does(sides):
    def shown(node):
        names = ("NodeClass", "NodePool", "NodeMaxAllocs", "HostNetworks", "ReservedResources")
        return (
            [node[name] for name in names],
            node["NodeResources"]["Memory"],
            node["NodeResources"]["Cpu"]["CpuShares"],
        )

    assert shown(sides[1].node) == shown(sides[0].node)


def test_nomads_cli_shows_the_same_of_both_nodes(sides):
    def shown(status):
        sections = {each.partition("\n")[0]: each for each in status.split("\n\n")}
        return sections["Host Networks"], sections["Allocated Resources"].split()[-1]

    assert shown(sides[1].status) == shown(sides[0].status)


def test_an_allocation_shows_the_same_resources(sides):
    def shown(side):
        return {name: value for name, value in side.allocation.items() if "Resources" in name}

    assert shown(sides[1]) == shown(sides[0])


def test_a_task_has_the_same_environment(sides):
    def shown(environment):
        own = ("_DIR", "ALLOC_ID")
        return {name: "" if name.endswith(own) else value for name, value in environment.items()}

    theirs, ours = (shown(side.environment) for side in sides[:2])
    # Nomad's manual says that a task without cores has no NOMAD_CPU_CORES, but it may get an empty one.
    assert ours == {name: theirs[name] for name in theirs.keys() - {"NOMAD_PARENT_CGROUP", "NOMAD_CPU_CORES"}}
    assert (ours["NOMAD_WHERE"], ours["NOMAD_ADDR_six"]) == ("big gpu 1.11.3", "[::1]:7002")
