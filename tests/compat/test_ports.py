"""Ports beside real Nomad's: what is admitted, what a task is told, and what the API and the CLI show."""

import json
import re
import subprocess

import pytest

from tests.harness import jobs
from tests.harness.muster import Cluster
from tests.harness.network import private_network
from tests.harness.nomad import real_nomad
from tests.harness.programs import clean_environment, require_nomad
from tests.harness.waiting import eventually
from tests.unit.jobspec.documents import document
from tests.unit.jobspec.test_networks import ACCEPTED, REFUSED, REFUSED_ONLY_HERE
from tests.unit.placement.support import network

OF_PORTS = re.compile(r"^NOMAD_(?:HOST_|ALLOC_)?(?:IP|IPv4|PORT|ADDR|INTERFACE)_.*", re.MULTILINE)


def task(name, networks):
    services = [{"Name": name, "Provider": "nomad", "PortLabel": "db"}]
    resources = {"CPU": 20, "MemoryMB": 20, "Networks": networks}
    return jobs.shell_task(name, "env; echo done; exec sleep 600", Resources=resources, Services=services)


JOB = jobs.job(
    jobs.group(
        task("one", [network(db=0, fixed=4001)[0] | {"MBits": 10}]),
        task("two", network(db=4002, other={"To": 81})),
        Networks=network(static=4000, mapped={"To": 80}, same={"To": -1}, plain=0),
        Services=[{"Name": each, "Provider": "nomad", "PortLabel": each} for each in ("mapped", "plain")],
    )
)


class Side:
    """One program's allocation of JOB."""

    def __init__(self, api):
        self.api = api
        self.id = eventually(lambda: api.get("/v1/job/web/allocations"))[0]["ID"]
        eventually(lambda: len(api.get(f"/v1/allocation/{self.id}/services")) == 4)
        eventually(lambda: {each["State"] for each in self._read()["TaskStates"].values()} == {"running"})
        self.allocation = eventually(lambda: (found := self._read()).get("NetworkStatus") and found)

    def _read(self):
        return self.api.get(f"/v1/allocation/{self.id}")

    def named(self, value):
        """With each dynamic port's label in place of its number."""
        ports = self.allocation["AllocatedResources"]["Shared"]["Ports"]
        labels = {str(port["Value"]): port["Label"] for port in ports}
        return re.sub(
            r"\b[0-9]{5}\b", lambda match: f"<{labels[match[0]]}>", json.dumps(value, sort_keys=True)
        )

    def environment(self, name):
        def printed():
            path = f"/v1/client/fs/cat/{self.id}?path=alloc/logs/{name}.stdout.0"
            text = self.api.request("GET", path).text
            return text.endswith("done\n") and text

        return self.named(sorted(OF_PORTS.findall(eventually(printed))))

    def networks(self):
        allocation = self.allocation
        shared, tasks = allocation["AllocatedResources"]["Shared"], allocation["AllocatedResources"]["Tasks"]
        return {
            "ports": sorted(map(self.named, shared["Ports"])),
            "shared": self.named([shared["Networks"], allocation["SharedResources"]["Networks"]]),
            "tasks": self.named({name: each["Networks"] for name, each in tasks.items()}),
            "older": self.named(
                {name: each["Networks"] for name, each in allocation["TaskResources"].items()}
            ),
            "job": [each["Resources"]["Networks"] for each in allocation["Job"]["TaskGroups"][0]["Tasks"]],
            "status": allocation["NetworkStatus"],
        }

    def services(self):
        listed = self.api.get(f"/v1/allocation/{self.id}/services")
        return self.named({each["ServiceName"]: (each["Address"], each["Port"]) for each in listed})

    def addresses_in_nomads_cli(self):
        command = [require_nomad(), "alloc", "status", self.id]
        shown = subprocess.check_output(command, env=clean_environment(NOMAD_ADDR=self.api.url), text=True)
        return sorted(map(self.named, re.findall(r"\S+:? +(?:yes +)?127\.0\.0\.1:.*", shown)))


@pytest.fixture(scope="module")
def peers(tmp_path_factory):
    with private_network(), real_nomad(tmp_path_factory.mktemp("nomad")) as nomad:
        cluster = Cluster(tmp_path_factory.mktemp("muster"))
        try:
            nomad.api.post("/v1/jobs", {"Job": JOB})
            agent = cluster.start_agent()
            agent.run(JOB)
            yield Side(nomad.api), Side(agent.api), agent
        finally:
            cluster.close()


def test_nomad_gives_the_verdicts_that_the_tables_have(peers):
    def is_valid(fields):
        reply = peers[0].api.request("POST", "/v1/validate/job", {"Job": document(**fields)})
        return reply.status == 200 and not reply.json["ValidationErrors"]

    assert [fields for fields in ACCEPTED if not is_valid(fields)] == []
    assert [fields for fields, _ in REFUSED if is_valid(fields)] == []
    assert [fields for fields, _ in REFUSED_ONLY_HERE if not is_valid(fields)] == []


@pytest.mark.parametrize("name", ["one", "two"])
def test_a_task_is_told_the_same_of_its_ports(peers, name):
    theirs, ours, _ = peers
    assert "NOMAD_PORT_mapped=80" in theirs.environment(name)
    assert ours.environment(name) == theirs.environment(name)


def test_the_allocation_and_its_services_have_the_same_addresses(peers):
    theirs, ours, _ = peers
    assert ours.networks() == theirs.networks()
    assert ours.services() == theirs.services()


def test_both_clis_show_the_mappings(peers):
    theirs, ours, agent = peers
    assert len(theirs.addresses_in_nomads_cli()) == 12
    assert ours.addresses_in_nomads_cli() == theirs.addresses_in_nomads_cli()
    shown = agent.cli("alloc", "status", ours.id).stdout
    assert re.search(r"\nmapped +yes +127\.0\.0\.1:\d+ -> 80\n", shown)
    assert re.search(r"\ndb \(task two\) +no +127\.0\.0\.1:4002\n", shown)
