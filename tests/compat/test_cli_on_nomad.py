"""The `muster` command against real Nomad, and the same scenarios against a Muster agent."""

import json
import os
import signal
import urllib.parse
import urllib.request
from contextlib import closing

import psutil
import pytest

from tests.harness.cli import SERVERS, Cli, running_server
from tests.harness.programs import MUSTER, require_nomad
from tests.harness.waiting import eventually

JOB = """
variable "id" { type = string }
variable "count" { default = 1 }
variable "memory" { default = 32 }
variable "tag" { default = "one" }
variable "command" { default = "/bin/sh" }
variable "script" { default = "seq 1 5000; echo oops >&2; trap 'echo hup' HUP; while :; do sleep 0.1; done" }

job "placeholder" {
  id   = var.id
  name = var.id
  meta { tag = var.tag }
  group "main" {
    count = var.count
    update { max_parallel = 0 }
    task "work" {
      driver = "raw_exec"
      config {
        command = var.command
        args    = ["-c", var.script]
      }
      resources {
        cpu    = 20
        memory = var.memory
      }
    }
  }
}
"""


@pytest.fixture(scope="module", params=SERVERS)
def server(request, tmp_path_factory):
    with running_server(request.param, tmp_path_factory.mktemp(request.param)) as started:
        yield started


@pytest.fixture
def muster(server, tmp_path):
    with closing(Cli(server.api, tmp_path, JOB)) as cli:
        yield cli


def test_the_example_job_serves_a_page_at_its_listed_address(muster):
    muster("init")
    assert "Job validation successful" in muster("validate", "example.nomad.hcl")
    assert '+ Job: "example"' in muster("plan", "example.nomad.hcl", code=1)
    assert 'finished with status "complete"' in muster("run", "example.nomad.hcl")
    eventually(lambda: muster.api.get("/v1/service/example-web"))
    [instance] = muster.json("service", "info", "example-web")
    address, allocation = f"{instance['Address']}:{instance['Port']}", instance["AllocID"]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    assert eventually(lambda: opener.open(f"http://{address}").read()) == b"Hello from example.web[0]\n"

    assert address in muster("service", "info", "example-")
    assert instance["ID"] in muster("service", "info", "-verbose", "-all", "example-web")
    assert "example-web" in muster("service", "list")
    assert muster.json("service", "list")[0]["Services"][0]["ServiceName"] == "example-web"
    eventually(
        lambda: [c["Status"] for c in muster.json("alloc", "checks", allocation).values()] == ["success"]
    )
    assert "= success" in muster("alloc", "checks", allocation[:8])
    status = muster("alloc", "status", allocation[:7])
    for expected in (address, "success", 'Task "server" is "running"', "100 MHz", "64 MiB", "Started"):
        assert expected in status
    assert muster("fs", "-job", "example", "server/local/index.html") == "Hello from example.web[0]\n"

    muster("stop", "-purge", "example")
    assert 'no job matches "example"' in muster.error("job", "status", "example")
    assert 'no service matches "absent"' in muster.error("service", "info", "absent")


def test_run_follows_an_allocation_until_it_runs(muster):
    output = muster.submit("followed")
    [allocation] = eventually(lambda: muster.running("followed"))
    assert f'Allocation "{allocation[:8]}" created' in output
    # Following is bounded, so a slow machine may see only the start.
    assert f'"{allocation[:8]}" is running' in output or "still starting" in output


def test_run_shows_a_task_that_cannot_start_and_still_exits_with_zero(muster):
    output = muster.submit("broken", command="/no/such/program")
    assert "/no/such/program" in output or "still starting" in output
    assert "muster alloc status" in output


def test_a_job_that_does_not_fit_says_why_everywhere(muster):
    reason = "Not enough free memory on 1 node"
    assert reason in muster.submit("huge", verb="plan", memory=9_000_000, code=1)
    assert reason in muster.submit("huge", memory=9_000_000, code=2)
    assert reason in muster("job", "status", "huge")
    [evaluation] = muster.json("eval", "list", "-job", "huge", "-status", "complete")
    assert reason in muster("eval", "status", evaluation["ID"][:8])
    assert reason in muster("eval", "status", "-monitor", evaluation["ID"], code=2)
    assert "blocked" in muster("eval", "list", "-job=huge")
    assert "-page-token=" in muster.run("eval", "list", "-per-page", "1").stderr


@pytest.mark.parametrize("flags", [(), ("-verbose",)])
def test_plan_draws_the_diff_that_nomad_draws(muster, flags):
    def compare(*variables, code):
        arguments = ("job", "plan", *flags, "-var=id=drawn", *variables, "job.hcl")
        ours, theirs = (muster(*arguments, code=code, program=each) for each in (MUSTER, require_nomad()))
        assert ours.partition("Scheduler dry-run")[0] == theirs.partition("Scheduler dry-run")[0]

    compare(code=1)
    muster.start("drawn")
    compare(code=0)
    compare("-var=tag=two", "-var=count=2", "-var=memory=40", "-var=script=true", code=1)
    compare("-var=count=2", code=1)


def test_a_stale_check_index_changes_nothing(muster):
    muster.submit("guarded", "-detach", "-check-index=0", count=0)
    index = muster.api.get("/v1/job/guarded")["JobModifyIndex"]
    assert f"-check-index {index} " in muster.submit("guarded", verb="plan", count=0, tag="two")
    muster.submit("guarded", "-check-index", str(index + 1000), count=0, tag="two", code=1)
    assert muster.api.get("/v1/job/guarded")["Version"] == 0
    muster.submit("guarded", "--check-index", str(index), count=0, tag="two")

    assert [job["Version"] for job in muster.json("job", "history", "guarded")] == [1, 0]
    assert '+/- Meta[tag]: "one" => "two"' in muster("job", "history", "-p", "guarded")
    assert muster.json("job", "inspect", "-version", "0", "guarded")["Meta"] == {"tag": "one"}
    assert "no version 7" in muster.error("job", "history", "-version=7", "guarded")
    source = muster.run("job", "inspect", "-hcl", "-with-vars", "guarded")
    assert source.stdout == JOB
    assert "-var=tag=two" in source.stderr


def test_an_invalid_job_is_refused_with_each_commands_exit_code(muster):
    for verb, code in (("validate", 1), ("run", 1), ("plan", 255)):
        assert "count" in muster.error(verb, "-var=id=bad", "-var=count=-1", "job.hcl", code=code).lower()
    assert muster("job", "status") == "No running jobs\n"


def test_json_from_standard_input_and_variables_from_the_environment(muster):
    document = muster("job", "run", "-output", "job.hcl", NOMAD_VAR_id="piped", NOMAD_VAR_count="0")
    assert "Evaluation ID: " in muster("job", "run", "-detach", "-", stdin=document)
    assert json.loads(muster("job", "inspect", "piped"))["Job"]["TaskGroups"][0]["Count"] == 0


def test_odd_ids_stay_text_in_urls_and_tables(muster):
    job_id = "caf\u00e9?a=b&c#d%41"
    muster.submit(job_id, count=0, tag="\x1b[31m")
    assert muster.json("job", "inspect", job_id)["ID"] == job_id
    output = muster("job", "status", "-verbose", "caf\u00e9?")
    assert job_id in output
    assert "tag = \\x1b[31m" in output
    assert "\x1b" not in output
    ascii_locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert "caf\\xe9?" in muster("job", "status", job_id, **ascii_locale)
    muster("job", "stop", "-purge", job_id)
    assert muster.api.get("/v1/jobs") == []


def test_prefixes(muster):
    for job_id in ("api", "api-one", "api-two"):
        muster.submit(job_id, "-detach", count=0)
    ambiguous = muster.error("job", "stop", "api-")
    assert all(words in ambiguous for words in ("matches 2 jobs", "api-one", "api-two"))
    assert muster.json("job", "inspect", "api")["ID"] == "api"
    assert "-yes" in muster.error("job", "stop", "api-o")
    assert "Cancelling" in muster("job", "stop", "api-o", stdin="n\n")
    muster.error("job", "stop", "api-one", "absent")
    assert not any(job["Stop"] for job in muster.api.get("/v1/jobs"))
    muster("job", "stop", "api-o", stdin="y\n")
    muster("job", "stop", "-detach", "-yes", "api-t")
    assert [job["ID"] for job in muster.api.get("/v1/jobs") if not job["Stop"]] == ["api"]
    assert "no allocation matches" in muster.error("alloc", "status", "not/hex")


def test_logs_and_files(muster):
    allocation = muster.start("talker")
    everything = "".join(f"{number}\n" for number in range(1, 5001))
    eventually(lambda: muster("logs", "-stderr", allocation[:8], "work") == "oops\n")
    eventually(lambda: muster("logs", allocation[:8]) == everything)
    assert muster("logs", "-job", "-tail", "-n", "2", "talker") == "4999\n5000\n"
    assert muster("logs", "-n=4000", allocation).startswith("1001\n")
    assert muster("logs", "-tail", "-c=3", allocation) == "00\n"
    assert 'Did you mean "work"?' in muster.error("logs", allocation, "wrok")

    log = "alloc/logs/work.stdout.0"
    assert "work/" in muster("fs", allocation)
    assert muster("fs", allocation, log) == everything
    assert muster("fs", "-tail", "-n=1", allocation, log) == "5000\n"
    assert str(len(everything)) in muster("fs", "-stat", "-H", allocation, log)
    assert "work.stdout.0" in [entry["Name"] for entry in muster.json("fs", allocation, "alloc/logs")]
    assert "absent" in muster.error("fs", allocation, "absent")

    for arguments, seen in (
        (("logs", "-f", allocation), "oops"),
        (("fs", "-f", "-n=3", allocation, log), ""),
    ):
        with muster.background(*arguments) as (process, output):
            eventually(lambda: "5000\n" in output() and seen in output())  # noqa: B023
            before = output().count("hup")
            muster("alloc", "signal", "-s", "hup", allocation)
            eventually(lambda: output().count("hup") == before + 1)  # noqa: B023
            # The system may give the signal to any thread, and prefers the one that is named.
            threads = {each.id for each in psutil.Process(process.pid).threads()}
            os.kill(min(threads - {process.pid}, default=process.pid), signal.SIGINT)
            assert process.wait(60) == 130
            assert "Traceback" not in output()
            assert "\n4000\n" not in output()


def test_scale_restart_and_stop_an_allocation(muster):
    first = muster.start("fleet")
    muster("alloc", "restart", first, "work")
    eventually(lambda: muster.api.get(f"/v1/allocation/{first}")["TaskStates"]["work"]["Restarts"] == 1)
    assert "created" in muster("alloc", "stop", first[:8])
    assert first not in eventually(lambda: muster.running("fleet"))
    muster("job", "scale", "fleet", "2")
    eventually(lambda: len(muster.running("fleet")) == 2)
    assert len(muster.json("job", "allocs", "fleet")) == 3
    assert first[:8] in muster("job", "allocs", "fleet")
    assert muster.json("job", "status", "fleet")[0]["Summary"]["JobID"] == "fleet"
    assert 'Did you mean "main"?' in muster.error("job", "scale", "fleet", "mian", "1")
    assert "whole number" in muster.error("job", "scale", "fleet", "-1")
    assert f"= {first}" in muster("status", first[:8])
    assert "job-scaling" in muster("status", "-verbose", "fleet")


def test_nodes(muster):
    muster.start("tenant")
    [node] = muster.json("node", "status")
    assert node["ID"][:8] in muster("node", "status", "-allocs")
    assert muster("node", "status", "-quiet") == node["ID"] + "\n"
    assert muster.json("node", "status", "-self")["ID"] == node["ID"]
    detail = muster("node", "status", "-verbose", node["ID"][:3])
    assert all(words in detail for words in ("raw_exec", "Allocated Resources", " MHz", "running"))
    assert node["ID"] in muster("status", node["ID"][:8])


def test_namespaces(muster):
    (muster.folder / "team.hcl").write_text('name = "team"\nmeta {\n  owner = "Zo\u00eb"\n}\n', "utf-8")
    muster("namespace", "apply", "team.hcl")
    muster("namespace", "apply", "-description", "The team's", "team")
    assert muster.api.get("/v1/namespace/team")["Meta"] == {"owner": "Zo\u00eb"}
    assert "The team's" in muster("namespace", "list")
    muster.submit("inside", "-namespace=team", count=0)
    assert 'in namespace "default"' in muster.error("job", "status", "inside")
    assert "= team" in muster("job", "status", "inside", NOMAD_NAMESPACE="team")
    assert "team" in muster("job", "status", "-namespace", "*")
    muster("job", "stop", "-purge", "-namespace=*", "inside")
    muster("system", "gc")
    muster("namespace", "delete", "team")
    assert [each["Name"] for each in muster.json("namespace", "list")] == ["default"]


def test_run_waits_for_a_paused_scheduler_and_says_so(muster):
    scheduler = ("operator", "scheduler")
    muster(*scheduler, "set-config", "-pause-eval-broker=true")
    try:
        assert muster.json(*scheduler, "get-config")["SchedulerConfig"]["PauseEvalBroker"] is True
        muster.error(*scheduler, "set-config", "-check-index=99999", "-pause-eval-broker=false")
        with muster.background("run", "-var=id=held", "-var=count=0", "job.hcl") as (process, output):
            eventually(lambda: "Scheduling is paused" in output())
            muster(*scheduler, "set-config", "-pause-eval-broker=false")
            assert process.wait(60) == 0
    finally:
        muster(*scheduler, "set-config", "-pause-eval-broker=false")
    assert "Pause Eval Broker             = false" in muster(*scheduler, "get-config")


@pytest.mark.parametrize("server", ["muster"], indirect=True)
def test_muster_says_why_an_instance_is_not_listed(muster):
    muster("run", "-detach", "-", stdin=muster("init", "-").replace('"/"', '"/absent"'))
    eventually(lambda: "404" in str(muster.api.get("/v1/service/example-web?all=true")))
    [instance] = muster.json("service", "info", "-all", "example-web")
    explanation = muster.error("service", "info", "example-web")
    assert all(words in explanation for words in ("no ready instance", instance["State"], "404"))
    assert "example-web" not in muster("service", "list")
    assert "example-web" in muster("service", "list", "-all")
    assert "404" in muster("alloc", "status", instance["AllocID"])
    assert instance["AllocID"][:8] in muster.error("service", "delete", "example-web", instance["ID"])
