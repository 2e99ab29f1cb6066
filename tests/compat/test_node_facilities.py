"""A node's drivers and host volumes, as both programs' `node status` shows them."""

import re
import subprocess
from contextlib import closing

import pytest

from tests.harness.jobs import group, job
from tests.harness.muster import Cluster
from tests.harness.network import private_network
from tests.harness.nomad import real_nomad
from tests.harness.programs import MUSTER, clean_environment, require_nomad
from tests.harness.waiting import eventually
from tests.unit.jobspec.documents import DOCKER, task_document


@pytest.fixture(scope="module")
def agent(tmp_path_factory):
    """Its Docker socket does not exist."""
    require_nomad()
    folder = tmp_path_factory.mktemp("facilities")
    volumes = {"data": {"path": "/usr/share", "read_only": True}}
    with private_network(), closing(Cluster(folder)) as cluster:
        agent = cluster.add("agent", server={}, client={"host_volume": volumes}).start()
        eventually(lambda: agent.api.get("/v1/nodes"))
        yield agent


@pytest.mark.parametrize("program", ["nomad", "muster"])
def test_an_absent_driver_is_shown_with_its_reason(agent, program):
    (node,) = agent.api.get("/v1/nodes")
    docker = node["Drivers"]["docker"]
    assert (docker["Detected"], docker["Healthy"]) == (False, False)
    assert "docker.sock" in docker["HealthDescription"]
    command = [require_nomad() if program == "nomad" else MUSTER, "node", "status", "-verbose", node["ID"]]
    shown = subprocess.check_output(command, env=clean_environment(NOMAD_ADDR=agent.api.url), text=True)
    assert re.search(rf"^docker +false .*{re.escape(docker['HealthDescription'])}", shown, re.MULTILINE)
    assert re.search(r"^raw_exec +true ", shown, re.MULTILINE)
    assert re.search(r"^data +true +/usr/share", shown, re.MULTILINE)


def test_nothing_is_placed_on_an_absent_driver(agent):
    plan = agent.api.post("/v1/job/web/plan", {"Job": job(group(task_document(**DOCKER)), name="web")})
    assert plan["FailedTGAllocs"]["app"]["ConstraintFiltered"] == {"missing drivers": 1}


def test_volumes_and_their_lack_are_shown_as_by_nomad(agent, tmp_path):
    def with_volume(config):
        return config.replace(
            "client {\n", 'client {\nhost_volume "data" {\npath = "/usr/share"\nread_only = true\n}\n'
        )

    def answers(api):
        volumes = {"data": {"Name": "data", "Type": "host", "Source": "data"}}
        plan = api.post("/v1/job/web/plan", {"Job": job(group(task_document(), Volumes=volumes), name="web")})
        return api.get("/v1/nodes")[0]["HostVolumes"], plan["FailedTGAllocs"]["app"]["ConstraintFiltered"]

    with real_nomad(tmp_path, edit_config=with_volume) as nomad:
        assert answers(agent.api) == answers(nomad.api)
