"""A node's drivers, as both programs' `node status` shows them."""

import re
import subprocess
from contextlib import closing

import pytest

from tests.harness.jobs import group, job
from tests.harness.muster import Cluster
from tests.harness.network import private_network
from tests.harness.programs import MUSTER, clean_environment, require_nomad
from tests.harness.waiting import eventually
from tests.unit.jobspec.documents import DOCKER, task_document


@pytest.fixture(scope="module")
def agent(tmp_path_factory):
    """Its Docker socket does not exist."""
    require_nomad()
    folder = tmp_path_factory.mktemp("facilities")
    with private_network(), closing(Cluster(folder)) as cluster:
        agent = cluster.add("agent", server={}, client={}).start()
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


def test_nothing_is_placed_on_an_absent_driver(agent):
    plan = agent.api.post("/v1/job/web/plan", {"Job": job(group(task_document(**DOCKER)), name="web")})
    assert plan["FailedTGAllocs"]["app"]["ConstraintFiltered"] == {"missing drivers": 1}
