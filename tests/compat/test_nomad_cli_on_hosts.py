"""The real nomad command runs a cluster of one server and three nodes, each on a host of its own.

What it prints is checked too, but the judges are the real processes and the catalog.
"""

import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.harness.api import Api
from tests.harness.catalog import allocation, listed, local_file, settle, wait_for_status
from tests.harness.hosts import cluster_of_hosts
from tests.harness.jobs import WEB
from tests.harness.programs import require_nomad
from tests.harness.waiting import eventually

WEB_JOB = f"""
variable "release" {{}}
variable "canary" {{ default = 0 }}
variable "start_seconds" {{ default = 0 }}
variable "patience" {{ default = 100 }}

job "web" {{
  update {{
    canary            = var.canary
    auto_revert       = true
    min_healthy_time  = "500ms"
    healthy_deadline  = "${{var.patience}}s"
    progress_deadline = "${{var.patience + 1}}s"
  }}
  migrate {{ min_healthy_time = "500ms" }}
  spread {{ attribute = "${{node.unique.name}}" }}
  group "app" {{
    count = 3
    network {{
      port "http" {{}}
    }}
    service {{
      name        = "web"
      provider    = "nomad"
      port        = "http"
      tags        = ["live"]
      canary_tags = ["trial"]
      check {{
        type     = "http"
        path     = "/health"
        interval = "1s"
        timeout  = "20s"
      }}
    }}
    task "web" {{
      driver       = "raw_exec"
      kill_timeout = "2s"
      config {{
        command = "{sys.executable}"
        args    = ["-IS", "{WEB}", "${{NOMAD_PORT_http}}"]
      }}
      env {{
        ADDRESS       = "${{NOMAD_IP_http}}"
        VERSION       = var.release
        START_SECONDS = var.start_seconds
      }}
      resources {{
        cpu    = 20
        memory = 20
      }}
    }}
  }}
}}
"""

SYSTEM_JOB = """
job "shipper" {
  type = "system"
  group "shipper" {
    task "shipper" {
      driver = "raw_exec"
      config {
        command = "/bin/sleep"
        args    = ["1000"]
      }
    }
  }
}
"""

GREETING_JOB = """
job "greet" {
  type = "batch"
  parameterized {
    payload       = "required"
    meta_required = ["to"]
  }
  group "greet" {
    task "greet" {
      driver = "raw_exec"
      dispatch_payload { file = "words" }
      config {
        command = "/bin/sh"
        args    = ["-c", "echo $(cat local/words) $NOMAD_META_to; until [ -e local/go ]; do sleep 0.1; done"]
      }
    }
  }
}
"""


@pytest.fixture
def cluster(tmp_path):
    require_nomad()
    with cluster_of_hosts(tmp_path, client={"drain_delay": "100ms"}) as cluster:
        yield cluster


def nomad(agent, *arguments, code=0, input=""):
    result = agent.cli(*arguments, program=require_nomad(), input=input)
    assert result.returncode == code, result.stdout + result.stderr
    return result.stdout + result.stderr


def run_web(cluster, *flags, code=0, **variables):
    settings = [f"-var={name}={value}" for name, value in variables.items()]
    return nomad(cluster.server, "job", "run", *flags, *settings, "-", input=WEB_JOB, code=code)


def releases(cluster, count=3):
    """What each listed instance says that it is, with its tags, once just the real processes are listed."""
    processes = settle(cluster, cluster.server, count)
    found = {}
    for instance in listed(cluster.server):
        release, pid = Api(instance["Port"], instance["Address"]).request("GET", "/version").text.split()
        found[int(pid)] = (release, *instance["Tags"])
    assert found.keys() == {each.pid for each in processes}
    return sorted(found.values())


def with_fewest_listed(cluster, action):
    """What the action returns, and the fewest instances that were seen listed meanwhile."""
    counts = []
    with ThreadPoolExecutor(1) as pool:
        outcome = pool.submit(action)
        eventually(lambda: counts.append(len(listed(cluster.server))) or outcome.done(), timeout=200)
    return outcome.result(), min(counts)


def test_a_rolling_update(cluster):
    assert "Deployment completed successfully" in run_web(cluster, release="blue")
    assert releases(cluster) == [("blue", "live")] * 3
    output, fewest = with_fewest_listed(cluster, lambda: run_web(cluster, release="green"))
    assert "Deployment completed successfully" in output
    assert fewest >= 2
    assert releases(cluster) == [("green", "live")] * 3


def test_a_canary_and_its_promotion(cluster):
    server = cluster.server
    run_web(cluster, release="blue")
    blue = set(settle(cluster, server, 3))
    run_web(cluster, "-detach", release="green", canary=1)
    assert releases(cluster, 4) == [*[("blue", "live")] * 3, ("green", "trial")]
    eventually(lambda: server.api.get("/v1/job/web/deployment")["TaskGroups"]["app"]["HealthyAllocs"])
    assert "requires manual promotion" in nomad(server, "job", "status", "web")
    (canary,) = set(cluster.tasks("web")) - blue
    assert blue < set(cluster.tasks("web"))

    deployment = server.api.get("/v1/job/web/deployment")["ID"][:8]
    nomad(server, "deployment", "promote", deployment)
    assert "Deployment completed successfully" in nomad(
        server, "deployment", "status", "-monitor", deployment
    )
    assert releases(cluster) == [("green", "live")] * 3
    assert canary in cluster.tasks("web")


def test_an_automatic_revert(cluster):
    run_web(cluster, release="blue")
    blue = set(settle(cluster, cluster.server, 3))
    output, fewest = with_fewest_listed(
        cluster, lambda: run_web(cluster, release="stuck", start_seconds=1000, patience=3, code=1)
    )
    assert "Failed due to progress deadline - rolling back to job version 0" in output
    assert fewest >= 2
    assert releases(cluster) == [("blue", "live")] * 3
    eventually(lambda: len(cluster.tasks("web")) == 3)
    assert len(blue & set(cluster.tasks("web"))) == 2
    assert re.findall(r"Version\s+= (\d)", nomad(cluster.server, "job", "history", "web")) == ["2", "1", "0"]


def test_a_drain(cluster):
    server, (node, *others) = cluster.server, cluster.nodes
    node_id, *other_ids = (cluster.record_of(each)["ID"] for each in cluster.nodes)
    nomad(server, "job", "run", "-detach", "-", input=SYSTEM_JOB)
    eventually(lambda: len(cluster.tasks("shipper")) == 3)
    for each in other_ids:
        nomad(server, "node", "eligibility", "-disable", each)
    run_web(cluster, release="blue")
    for each in other_ids:
        nomad(server, "node", "eligibility", "-enable", each)
    before = cluster.tasks_on(node)
    assert sorted(each.job for each in before) == ["shipper", "web", "web", "web"]

    output, fewest = with_fewest_listed(
        cluster, lambda: nomad(node, "node", "drain", "-self", "-enable", "-m=new disk")
    )
    assert cluster.tasks_on(node) == []
    assert fewest >= 2
    assert f"Drain complete for node {node_id}" in output
    assert f'All allocations on node "{node_id}" have stopped' in output
    assert releases(cluster) == [("blue", "live")] * 3
    assert {each["Address"] for each in listed(server)} <= {each.address for each in others}
    stops = [allocation(server, each.allocation_id) for each in before]
    assert max(stops, key=lambda each: each["AllocModifyIndex"])["JobID"] == "shipper"
    status = nomad(server, "node", "status", node_id)
    assert re.search(r"Eligibility\s+= ineligible", status)
    assert re.search(r"Drain\s+Node drain complete", status)
    assert cluster.record_of(node)["LastDrain"]["Meta"] == {"message": "new disk"}

    nomad(server, "node", "drain", "-disable", node_id)
    eventually(lambda: [each.job for each in cluster.tasks_on(node)] == ["shipper"])


def test_a_dispatch_and_an_exec(cluster):
    server = cluster.server
    nomad(server, "job", "run", "-", input=GREETING_JOB)
    assert "required meta" in nomad(server, "job", "dispatch", "greet", "-", input="Hello,", code=1)
    output = nomad(server, "job", "dispatch", "-meta=to=Ada", "greet", "-", input="Hello,")
    child = re.search(r"Dispatched Job ID = (greet/dispatch-\S+)", output)[1]
    (process,) = eventually(cluster.tasks)
    assert process.job == child
    eventually(lambda: nomad(server, "alloc", "logs", process.allocation_id) == "Hello, Ada\n")

    (home,) = [each for each in cluster.nodes if cluster.tasks_on(each)]
    elsewhere = next(each for each in cluster.nodes if each is not home)
    script = "cat; echo $NOMAD_ALLOC_ID; readlink /proc/self/ns/net; exit 3"
    output = nomad(
        elsewhere, "alloc", "exec", process.allocation_id[:8], "sh", "-c", script, input="in\n", code=3
    )
    assert output.split() == [
        "in",
        process.allocation_id,
        str(Path(f"/proc/{process.pid}/ns/net").readlink()),
    ]

    local_file(home, process.allocation_id, "go", "greet").touch()
    wait_for_status(server, "complete", child)
    assert cluster.tasks() == []
