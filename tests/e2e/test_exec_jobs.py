"""An exec job on a real agent."""

from pathlib import Path

import pytest

from tests.harness import jobs
from tests.harness.programs import require
from tests.harness.waiting import eventually
from tests.unit.drivers import kinds
from tests.unit.drivers.rig import all_cgroups_of

pytestmark = pytest.mark.lengthy


def test_a_job_serves_its_secret_passes_its_script_and_outlives_the_agent(cluster):
    kinds.Exec()
    require("busybox")
    agent = cluster.start_agent()
    script = """
    test -r /secrets/nomad_token -a -w /secrets/api.sock || exit 1
    exec busybox httpd -f -p 127.0.0.1:$NOMAD_PORT_http -h $NOMAD_SECRETS_DIR
    """
    template = {"DestPath": "${NOMAD_SECRETS_DIR}/health", "EmbeddedTmpl": "ok", "Perms": "0600"}
    check = {"Name": "own", "Type": "script", "Command": "grep", "Args": ["ok", "/secrets/health"]}
    service = jobs.service(Provider="consul", Checks=[jobs.http_check(), jobs.http_check(**check, Path="")])
    task = jobs.shell_task(
        "web", script, Driver="exec", Templates=[template], Identity={"File": True}, Services=[service]
    )
    agent.run(jobs.job(jobs.group(task)))
    eventually(lambda: agent.consul.get("/v1/health/service/web?passing"))
    (before,) = cluster.tasks()
    assert "Uid:\t65534\t" in Path(f"/proc/{before.pid}/status").read_text()
    cgroups = all_cgroups_of(before.pid)
    agent.kill()
    agent.start()
    eventually(
        lambda: agent.cli("alloc", "exec", before.allocation_id, "id", "-un", input="").stdout == "nobody\n"
    )
    eventually(lambda: cluster.tasks() == [before])
    agent.api.delete("/v1/job/web?purge=true")
    eventually(lambda: not any(each.exists() for each in cgroups))
