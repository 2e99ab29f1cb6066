"""The real nomad command saves and restores Muster's snapshots."""

from tests.harness.catalog import settle
from tests.harness.jobs import web_job
from tests.harness.programs import require_nomad


def test_nomad_saves_and_restores(cluster, tmp_path):
    nomad, file = require_nomad(), tmp_path / "backup.snap"
    agent = cluster.start_agent()
    agent.run(web_job())
    running = settle(cluster, agent, 1)
    for verb in ("save", "restore"):
        result = agent.cli("operator", "snapshot", verb, file, program=nomad)
        assert result.returncode == 0, result.stdout + result.stderr
    assert agent.api.get("/v1/operator/snapshot/review")["Jobs"] == []
    assert settle(cluster, agent, 1) == running
