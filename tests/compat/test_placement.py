"""Placement beside real Nomad's, and as its CLI shows it."""

import json

import pytest

from tests.harness import jobs
from tests.harness.muster import Cluster
from tests.harness.network import private_network
from tests.harness.patient import open_ward
from tests.harness.programs import require_nomad
from tests.harness.waiting import eventually
from tests.unit.placement.cases import CASES, META, NODE_CLASS, REFUSED, REFUSED_ONLY_HERE, UNSET
from tests.unit.placement.support import DISTINCT_HOSTS, group, job, network, rule

CONFIGURATION = "/v1/operator/scheduler/configuration"
NODE = {
    "node_class": NODE_CLASS,
    "meta": META,
    "cpu_total_compute": 10_000,
    "memory_total_mb": 10_000,
    "node_max_allocs": 5,
    "reserved": {"memory": 1000, "reserved_ports": "22"},
    "host_network": [{"lan": {"cidr": "127.0.0.1/32", "reserved_ports": "81"}}],
}

UNPLACEABLE = {
    "a job's constraint": job(Constraints=[rule("${meta.rack}", "=", "r2")]),
    "a task's constraint": jobs.job(group(task={"Constraints": [rule(UNSET, "is_set")]})),
    "distinct hosts": job(count=3, Constraints=[DISTINCT_HOSTS]),
    "a property used up": job(count=3, Constraints=[rule("${meta.rack}", "distinct_property", "2")]),
    "a missing property": job(Constraints=[rule(UNSET, "distinct_property")]),
    "reserved memory": job(count=2, memory=4501, NodePool="all"),
    "cpu": jobs.job(group(resources={"CPU": 10_001})),
    "cores": jobs.job(group(resources={"Cores": 1000})),
    "disk": jobs.job(group(EphemeralDisk={"SizeMB": 10**9})),
    "too many allocations": job(count=7),
    "a reserved port": jobs.job(group(Networks=network(p=22))),
    "a network's reserved port": jobs.job(group(Networks=network(p={"Value": 81, "HostNetwork": "lan"}))),
    "a missing network": jobs.job(group(Networks=network(p={"HostNetwork": "${meta.rack}"}))),
    "an unnamed network": jobs.job(group(Networks=network(p={"HostNetwork": UNSET}))),
}


@pytest.fixture(scope="module")
def peers(tmp_path_factory):
    """Nomad's API and a Muster agent, each with one node of the same make."""
    with private_network(), open_ward(tmp_path_factory.mktemp("nomad")) as ward:
        server = ward.start_nomad_server("127.0.0.2")
        ward.start_nomad_client(server, "127.0.0.3", client=NODE)
        cluster = Cluster(tmp_path_factory.mktemp("muster"))
        try:
            agent = cluster.start_agent(**NODE)
            for api in (server.api, agent.api):
                eventually(lambda api=api: not failures(api, job()))
            yield server.api, agent
        finally:
            cluster.close()


def plan(api, document):
    return api.request("POST", "/v1/job/web/plan", {"Job": document})


def failures(api, document):
    reply = plan(api, document)
    assert reply.status == 200, reply.text
    return reply.json["FailedTGAllocs"] or {}


def test_nomad_gives_the_verdicts_that_the_table_of_operators_has(peers):
    nomad, _ = peers
    assert [(*case[:3], not failures(nomad, job(Constraints=[rule(*case[:3])]))) for case in CASES] == CASES


def test_nomad_refuses_what_the_table_of_bad_rules_says(peers):
    nomad, _ = peers
    assert [fields for fields, _ in REFUSED if "error" not in plan(nomad, job(**fields)).text] == []
    assert [fields for fields, _ in REFUSED_ONLY_HERE if plan(nomad, job(**fields)).status != 200] == []


@pytest.mark.parametrize("cause", UNPLACEABLE)
def test_a_failure_has_nomads_fields_and_words(peers, cause):
    theirs, ours = (failures(api, UNPLACEABLE[cause])["app"] for api in (peers[0], peers[1].api))
    assert ours == theirs | {"AllocationTime": 0}


def test_distinct_hosts_does_not_keep_a_system_jobs_groups_apart(peers):
    document = jobs.job(group(name="a"), group(name="b"), Type="system", Constraints=[DISTINCT_HOSTS])
    assert [failures(api, document) for api in (peers[0], peers[1].api)] == [{}, {}]


def test_the_schedulers_configuration_is_read_and_replaced_as_in_nomad(peers):
    def states(api):
        original = api.get(CONFIGURATION)["SchedulerConfig"]
        some = {"MemoryOversubscriptionEnabled": True, "PreemptionConfig": {"SysBatchSchedulerEnabled": True}}
        for body in (some, {}, original):
            api.post(CONFIGURATION, body)
            yield api.get(CONFIGURATION)["SchedulerConfig"] | {"CreateIndex": 0, "ModifyIndex": 0}

    assert list(states(peers[1].api)) == list(states(peers[0]))


def test_nomads_cli_prints_a_failure(peers, tmp_path):
    path = tmp_path / "web.json"
    picky = group(name="picky", Constraints=[rule("${meta.rack}", "=", "r2")])
    path.write_text(json.dumps({"Job": jobs.job(picky, group(memory=20_000))}))
    shown = peers[1].cli("job", "plan", "-json", str(path), program=require_nomad()).stdout
    for line in (
        '* Class "big": 1 nodes excluded by filter',
        '* Constraint "${meta.rack} = r2": 1 nodes excluded by filter',
        '* Class "big" exhausted on 1 nodes',
        '* Dimension "memory" exhausted on 1 nodes',
    ):
        assert line in shown


def test_a_preempted_job_waits_and_runs_again_when_room_appears(peers):
    agent = peers[1]

    def running():
        return [
            each["JobID"] for each in agent.api.get("/v1/allocations") if each["ClientStatus"] == "running"
        ]

    agent.run(job("minor", memory=6000))
    eventually(lambda: running() == ["minor"])
    agent.run(job("major", memory=6000, Type="system", Priority=60))
    eventually(lambda: running() == ["major"])
    eventually(lambda: "blocked" in [each["Status"] for each in agent.api.get("/v1/job/minor/evaluations")])
    agent.api.delete("/v1/job/major")
    eventually(lambda: running() == ["minor"])
    agent.api.delete("/v1/job/minor")
    eventually(lambda: not running())
