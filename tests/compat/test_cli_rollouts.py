"""The `muster` command's verbs for deployments, launches and nodes, against real Nomad and a Muster agent."""

import json
import re
import sys
from contextlib import closing

import pytest

from tests.harness.catalog import wait_until_scheduled
from tests.harness.cli import SERVERS, Cli, running_server
from tests.harness.waiting import eventually

pytestmark = pytest.mark.lengthy

JOB = """
variable "id" { type = string }
variable "type" { default = "service" }
variable "count" { default = 1 }
variable "canary" { default = 0 }
variable "script" { default = "exec sleep 1000" }

job "placeholder" {
  id   = var.id
  name = var.id
  type = var.type
  group "main" {
    count = var.count
    update {
      max_parallel      = 2
      canary            = var.canary
      auto_revert       = true
      health_check      = "task_states"
      min_healthy_time  = var.script == "exit 3" ? "1m" : "10ms"
      progress_deadline = "0s" # The first unhealthy allocation fails the deployment.
    }
    restart {
      attempts = 0
      mode     = "fail"
    }
    task "work" {
      driver = "raw_exec"
      config {
        command = "/bin/sh"
        args    = ["-c", var.script]
      }
      resources {
        cpu    = 20
        memory = 32
      }
    }
  }
}
"""
NEW = "exec sleep 2000"

# Each start is logged. It answers only after a moment, and never while the file "broken" exists.
SLOW_SERVER = """
import http.server, os, sys, time
os.chdir(sys.argv[1])
def log(word):
    with open("starts", "a") as file:
        file.write(word + "\\n")
log("starting")
time.sleep(1000 if os.path.exists("broken") else 0.8)
log("serving")
http.server.HTTPServer(("127.0.0.1", int(sys.argv[2])), http.server.SimpleHTTPRequestHandler).serve_forever()
"""


@pytest.fixture(scope="module", params=SERVERS)
def server(request, tmp_path_factory):
    with running_server(request.param, tmp_path_factory.mktemp(request.param)) as started:
        yield started


@pytest.fixture
def muster(server, tmp_path):
    with closing(Cli(server.api, tmp_path, JOB)) as cli:
        yield cli


slow_on_muster = pytest.mark.parametrize(
    "server", ["nomad", pytest.param("muster", marks=pytest.mark.slow)], indirect=True
)


def missing(output, *expected):
    return [words for words in expected if words not in output] and output


def api_job(job_id, script, group=(), task=(), **fields):
    work = {"Name": "work", "Driver": "raw_exec", "Config": {"command": "/bin/sh", "args": ["-c", script]}}
    work |= {"Resources": {"CPU": 20, "MemoryMB": 32}, **dict(task)}
    groups = [{"Name": "main", "Tasks": [work], **dict(group)}]
    return json.dumps({"Job": {"ID": job_id, "TaskGroups": groups, **fields}})


def test_run_follows_a_rollout_and_its_automatic_revert(muster):
    assert not missing(muster.submit("web", count=2), "Monitoring deployment", "successful")
    assert muster.api.get("/v1/job/web/deployment")["Status"] == "successful"

    output = muster.submit("web", count=2, script="exit 3", code=1)
    assert not missing(
        output, "is unhealthy", "Exit Code: 3", "rolling back to job version 0", "was reverted"
    )
    deployments = muster.json("job", "deployments", "web")
    assert [each["Status"] for each in deployments] == ["successful", "failed", "successful"]
    assert re.search(
        r"Version += 1\nStable += false.*Version += 0\nStable += true", muster("job", "history", "web"), re.S
    )
    assert not missing(muster("job", "status", "web"), "Latest Deployment", deployments[0]["ID"][:8])
    assert "Auto Revert" in muster("status", deployments[1]["ID"][:8])
    assert "Failed due to unhealthy allocations" in muster("deployment", "list")
    assert muster.json("job", "deployments", "-latest", "web")["JobVersion"] == 2

    assert "no version 9" in muster.error("job", "revert", "web", "9")
    assert "reverted to version 1" in muster("job", "revert", "web", "1", code=1)


def test_canaries_wait_for_a_promotion_that_run_spells_out(muster):
    muster.submit("bird", count=2, canary=1)
    plan = muster.submit("bird", verb="plan", count=2, canary=1, script=NEW, code=1)
    assert not missing(plan, "start 1 canary", 'restart, because of the change to task "work"')
    variables = ("-var=id=bird", "-var=count=2", "-var=canary=1", f"-var=script={NEW}")
    with muster.background("run", *variables, "job.hcl") as (process, output):
        name = eventually(lambda: re.search(r"muster deployment promote (\w+)", output()))[1]
        assert "1 of 1 canaries healthy" in output()
        [canary] = muster.json("deployment", "status", name)["TaskGroups"]["main"]["PlacedCanaries"]
        assert re.search(r"Deployment Health += healthy\nCanary += true", muster("alloc", "status", canary))

        muster("deployment", "pause", name)
        eventually(lambda: f"muster deployment resume {name}" in output())
        assert "Evaluation ID" in muster("deployment", "resume", "-detach", name)
        assert 'Did you mean "main"?' in muster.error("deployment", "promote", "-group=mian", name)
        assert "successful" in muster("job", "promote", "-group=main", "bird")
        assert process.wait(60) == 0
    assert "terminal deployment" in muster.error("deployment", "promote", name)


@slow_on_muster
def test_a_deployment_is_failed_by_hand_and_a_stopped_job_starts_again(muster):
    muster.submit("held", canary=1)
    muster.submit("held", "-detach", canary=1, script=NEW)
    eventually(lambda: muster.api.get("/v1/job/held/deployment")["JobVersion"] == 1)
    name = muster.api.get("/v1/job/held/deployment")["ID"][:8]
    assert "goes back to version 0" in muster("deployment", "fail", name)
    assert not missing(muster("deployment", "status", "-monitor", name), "marked as failed", "was reverted")

    assert "has not been stopped" in muster.error("job", "start", "held")
    muster("stop", "held")
    assert "successful" in muster("start", "held")
    assert muster("job", "inspect", "-hcl", "held") == JOB
    assert len(muster.running("held")) == 1


def test_a_failed_allocation_shows_its_coming_reschedule_and_eval_forces_it(muster):
    policy = {"Attempts": 2, "Interval": 86400 * 10**9, "Delay": 3600 * 10**9, "DelayFunction": "constant"}
    group = {"RestartPolicy": {"Attempts": 0}, "ReschedulePolicy": policy}
    muster("run", "-detach", "-", stdin=api_job("flaky", "exit 1", group, Type="batch"))
    eventually(lambda: "Future Rescheduling Attempts" in muster("job", "status", "flaky"))
    [first] = muster.json("job", "allocs", "flaky")
    assert re.search(r"Reschedule Eligibility += .* from now", muster("alloc", "status", first["ID"]))
    muster("job", "eval", "-force-reschedule", "flaky")
    second, _ = muster.json("job", "allocs", "flaky")
    assert re.search(r"Reschedule Attempts += 1/2", muster("alloc", "status", second["ID"]))


@slow_on_muster
def test_dispatch_hands_over_a_payload_and_metadata_once(muster):
    parameters = {"Payload": "required", "MetaRequired": ["to"]}
    script, task = "cat ${NOMAD_TASK_DIR}/in; echo $NOMAD_META_to", {"DispatchPayload": {"File": "in"}}
    job = api_job("greet", script, task=task, Type="batch", ParameterizedJob=parameters)
    assert "muster job dispatch greet" in muster("run", "-", stdin=job)
    flags = ("-meta", "to=Zo\u00eb", "-idempotency-token=once", "-id-prefix-template=tag", "gree", "-")
    first, again = (muster("job", "dispatch", *flags, stdin="hello ") for _ in range(2))
    child = re.search(r"Dispatched Job ID = (greet/dispatch-tag-\S+)", first)[1]
    assert again == f"Dispatched Job ID = {child}\n"
    eventually(lambda: muster("logs", "-job", child) == "hello Zo\u00eb\n")
    assert not missing(muster("job", "status", "greet"), "Required Metadata = to", "Dispatched Jobs", child)
    assert "Allocations" in muster("job", "status", child)
    assert "batch/parameterized" in muster("job", "status")
    assert "to" in muster.error("job", "dispatch", "greet", "job.hcl").partition("meta")[2]
    assert "16384" in muster.error("job", "dispatch", "greet", "-", stdin="x" * 16385)


def test_a_periodic_job_tells_its_next_launch_and_can_be_forced(muster):
    periodic = {"Specs": ["0 3 1 7 * 2090"], "SpecType": "cron", "TimeZone": "Europe/Berlin"}
    job, launch = api_job("yearly", "true", Type="batch", Periodic=periodic), "2090-07-01T03:00:00+02:00"
    assert launch in muster("plan", "-", stdin=job, code=1)
    assert f"Approximate next launch time: {launch}" in muster("run", "-", stdin=job)
    assert "created" in muster("job", "periodic", "force", "year")
    assert not missing(muster("job", "status", "yearly"), launch, "yearly/periodic-")
    [child] = [each["ID"] for each in muster.api.get("/v1/jobs") if each["ParentID"]]
    assert "not periodic" in muster.error("job", "periodic", "force", child)


def test_restart_takes_one_batch_at_a_time_and_stops_at_one_that_stays_away(muster):
    (muster.folder / "server.py").write_text(SLOW_SERVER)
    script = f"exec {sys.executable} -IS {muster.folder}/server.py {muster.folder} $NOMAD_PORT_http"
    check = {"Type": "tcp", "Interval": 10**9, "Timeout": 10 * 10**9}

    def submit(deadline_seconds):
        group = {
            "Count": 2,
            "Networks": [{"DynamicPorts": [{"Label": "http"}]}],
            "Services": [{"Name": "slow", "Provider": "nomad", "PortLabel": "http", "Checks": [check]}],
            "Update": {"MinHealthyTime": 1, "HealthyDeadline": deadline_seconds * 10**9},
        }
        task = {"KillTimeout": 10**8}
        muster("run", "-detach", "-", stdin=api_job("slow", script, group, task))

    def starts_during(*flags):
        (muster.folder / "starts").write_text("")
        muster("job", "restart", *flags, "slow")
        return (muster.folder / "starts").read_text().split()

    submit(300)
    eventually(lambda: (muster.api.get("/v1/job/slow/deployment") or {}).get("Status") == "successful")
    before = set(muster.running("slow"))
    assert starts_during("-task=work") == ["starting", "serving"] * 2
    assert set(muster.running("slow")) == before
    assert starts_during("-reschedule", "-batch-size=50%") == ["starting", "serving"] * 2
    assert len(set(muster.running("slow")) - before) == 2
    assert 'Did you mean "work"?' in muster.error("job", "restart", "-task=wrok", "slow")

    submit(1)
    wait_until_scheduled(muster.api)  # Only then is the node sent the new deadline.
    (muster.folder / "broken").touch()
    result = muster.run("job", "restart", "slow", code=1)
    assert result.stdout.count("Restarting allocation") == 1
    assert "is not ready after 1.1s" in result.stdout
    assert "1 allocation untouched" in result.stderr
    assert "2 of 2 allocations did not come back" in muster.error("job", "restart", "-yes", "slow")


@slow_on_muster
def test_drain_and_eligibility(muster):
    def node():
        return muster.json("node", "status", "-self")

    first = muster.start("tenant", type="system")
    muster("job", "restart", "-reschedule", "-no-shutdown-delay", "tenant")
    [tenant] = muster.running("tenant")
    assert tenant != first
    mover = muster.start("mover")
    muster("run", "-detach", "-", stdin=api_job("long", "exec sleep 1000", Type="batch"))
    [batch] = eventually(lambda: muster.running("long"))
    prefix = node()["ID"][:8]
    try:
        assert "-yes" in muster.error("node", "drain", "-enable", prefix)
        assert "not being drained" in muster.run("node", "drain", "-monitor", prefix).stderr
        muster("node", "drain", "-enable", "-detach", "-ignore-system", "-m", "new kernel", "-yes", prefix)
        assert not missing(
            muster("node", "status", prefix), "from now); ignoring system", "message: new kernel"
        )
        with muster.background("node", "drain", "-monitor", "-self") as (process, output):
            eventually(lambda: "Monitoring" in output() and mover not in muster.running("mover"))
            muster("node", "drain", "-disable", "-keep-ineligible", "-m", "later", "-self")
            assert process.wait(60) == 0
            assert "called off" in output()
        assert node()["LastDrain"]["Meta"] == {"message": "new kernel", "cancel_message": "later"}
        assert node()["SchedulingEligibility"] == "ineligible"

        assert "Drain complete" in muster("node", "drain", "-enable", "-force", "-ignore-system", "-self")
        assert muster.api.get(f"/v1/allocation/{batch}")["ClientStatus"] not in ("pending", "running")
        assert muster.running("tenant") == [tenant]
        assert "no ready and eligible node" in muster("job", "status", "mover")
    finally:
        muster("node", "drain", "-disable", "-self")
    eventually(lambda: muster.running("mover"))
    for flag, expected in (("-disable", "ineligible"), ("-enable", "eligible")):
        muster("node", "eligibility", flag, prefix)
        assert node()["SchedulingEligibility"] == expected


def test_a_node_that_is_gone_is_purged(cluster):
    server = cluster.start_server()
    cluster.start_node(server).kill()
    [node] = server.api.get("/v1/nodes")
    assert "Cancelling" in server.cli("node", "purge", node["ID"][:8], input="n\n").stdout
    assert server.api.get("/v1/nodes")
    assert server.cli("node", "purge", node["ID"][:8], input="y\n").returncode == 0
    assert server.api.get("/v1/nodes") == []


@slow_on_muster
def test_node_pools(muster):
    for form in ("hcl", "json"):
        muster("node", "pool", "init", f"-out={form}")
        muster("node", "pool", "apply", f"pool.nomad.{form}")
        assert "owner = platform" in muster("node", "pool", "info", "exa")
        assert "Machines that are set aside" in muster("node", "pool", "list")
        if form == "hcl":
            muster("node", "pool", "delete", "example")
    job = api_job("lonely", "true", Type="batch", NodePool="example")
    assert 'Node pool "example" has no ready' in muster("run", "-", stdin=job, code=2)
    assert "lonely" in muster("node", "pool", "jobs", "example")
    assert muster("node", "pool", "nodes", "example") == "No nodes\n"
    assert len(muster.json("node", "pool", "nodes", "default")) == 1
    muster("stop", "-purge", "lonely")
    muster("node", "pool", "delete", "example")
    assert 'no node pool matches "example"' in muster.error("node", "pool", "info", "example")


def test_node_meta(muster):
    constraints = [{"LTarget": "${meta.rack}", "Operand": "=", "RTarget": "r=2"}]
    job = api_job("racked", "exec sleep 1000", Type="batch", Constraints=constraints)
    assert 'Constraint "${meta.rack} = r=2" rules out 1 node' in muster("run", "-", stdin=job, code=2)
    muster("node", "meta", "apply", "rack=r=2", "spare=1")
    [node] = muster.json("node", "status")
    muster("node", "meta", "apply", "-node-id", node["ID"][:4], "-unset=spare")
    meta = muster.json("node", "meta", "read", "-node-id", node["ID"][:4])["Meta"]
    assert (meta["rack"], meta.get("spare")) == ("r=2", None)
    assert re.search(r"Dynamic Meta\nrack += r=2", muster("node", "meta", "read"))


def test_a_nodes_usage_and_networks(muster):
    shown = muster("node", "status", "-self", "-stats")
    assert re.search(r"Memory Total += [\d.]+ [MGT]iB", shown)
    assert re.search(r"Host Networks\n.*\ndefault +lo +127.0.0.1", shown)


@pytest.mark.parametrize("server", ["muster"], indirect=True)  # Nomad has no figures on some hosts.
def test_an_allocations_usage(muster):
    allocation = muster.start("busy")
    usage = re.compile(r"\nwork +\d+ MHz .* [KM]iB")
    eventually(lambda: usage.search(muster("alloc", "status", "-stats", allocation)))
