"""`muster service why`, for each cause, against real agents and processes."""

import json
import os
import shlex
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import quote

import pytest

from muster.cli.main import main
from muster.wire.values import timestamp
from tests.harness import jobs
from tests.harness.acl import new_token, start_closed
from tests.harness.jobs import SECOND
from tests.harness.muster import Cluster
from tests.harness.waiting import eventually

ESCAPES = "\x1b[2Jdisk \x1b]0;x\x07full\nNext: forged"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with closing(Cluster(tmp_path_factory.mktemp("why"))) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def shared(site):
    """One agent with ACLs, and a namespace besides the default."""
    agent = start_closed(site)
    agent.api.post("/v1/namespace/shop", {"Name": "shop"})
    yield agent
    assert "Traceback" not in agent.log.read_text()


def path_of(name, query=""):
    return f"/v1/muster/why/{quote(name, safe='')}?{query}"


def why_when(agent, name, *causes, query=""):
    """The explanation, once its instances have just these causes."""

    def probe():
        why = agent.api.get(path_of(name, query))
        assert [each["Cause"] for each in why["Instances"]] == list(causes), why
        return why

    return eventually(probe)


def said(agent, *arguments, code=2):
    result = agent.cli("service", "why", *arguments)
    assert result.returncode == code, result
    print(result.stdout)
    return result.stdout


def follow(agent, command):
    """Runs what an explanation suggests."""
    program, *arguments = shlex.split(command)
    result = agent.cli(*arguments)
    assert (program, result.returncode) == ("muster", 0), result
    return result.stdout


def job_of(name, task=None, *, provider="nomad", job_fields=None, **group_fields):
    """It has one service of its own name, with no check."""
    services = [jobs.service(name, Checks=[], Provider=provider)]
    group = jobs.group(task or sleeper(), **{"Services": services, **group_fields})
    return jobs.job(group, name=name, **(job_fields or {}))


def sleeper(**fields):
    return jobs.task("main", "/bin/sleep", "3600", **fields)


def test_no_such_service_and_a_token_that_may_not_see(shared):
    shared.run(job_of("ledger", job_fields={"Namespace": "shop"}))
    shared.run(job_of("catalog"))
    why_when(shared, "ledger", "ready", query="namespace=shop")
    why_when(shared, "catalog", "ready")
    assert 'Did you mean "catalog"?' in said(shared, "catalgo")
    elsewhere = json.loads(said(shared, "-json", "ledger"))
    assert 'Namespace "shop" has it.' in elsewhere["Summary"]
    assert 'Service "ledger" in namespace "shop" is healthy' in follow(shared, elsewhere["Command"])

    secret = new_token(shared.api, 'namespace "default" { policy = "read" }')["SecretID"]
    reader = shared.api.with_token(secret)
    for query in ("", "namespace=*"):
        hidden, unknown = (reader.request("GET", path_of(name, query)) for name in ("ledger", "zzzzzz"))
        assert hidden.text.replace("ledger", "zzzzzz") == unknown.text
    real, unreal = (reader.request("GET", path_of(name, "namespace=shop")) for name in ("ledger", "zzzzzz"))
    assert (real.status, real.text) == (unreal.status, unreal.text)
    refused = shared.cli("service", "why", "-namespace=shop", f"-token={secret}", "ledger")
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "this needs namespace:read-job" in refused.stderr
    assert {each["Namespace"] for each in reader.get("/v1/muster/services?namespace=*")} == {"default"}


def test_namesakes_in_two_namespaces(shared, monkeypatch, capsys):
    for namespace in ("default", "shop"):
        shared.run(job_of("twin", Count=0, job_fields={"Namespace": namespace}))
    ask = ["service", "why", f"-address={shared.api.url}", f"-token={shared.token}"]
    monkeypatch.setenv("NOMAD_NAMESPACE", "shop")
    assert main([*ask, "-namespace=*", "twin"]) == 1
    assert "name one: default, shop" in capsys.readouterr().err
    assert main([*ask, "-namespace=default", "twin"]) == 2
    assert " NOMAD_NAMESPACE=default muster job scale twin app 1\n" in capsys.readouterr().out


def test_no_room(site, shared):
    shared.run(job_of("huge", sleeper(Resources={"CPU": 20, "MemoryMB": 6000}), provider="consul", Count=3))
    why = why_when(shared, "huge", "no-room", "ready")
    assert [each["Count"] for each in why["Instances"]] == [2, 1]
    assert len(site.tasks("huge")) == 1
    text = said(shared, "huge", code=0)
    assert "1 of 3 instances is listed: 2 with no room." in text
    assert "not enough free memory on 1 node (6000 MB wanted)" in text
    (line,) = [each for each in shared.api.get("/v1/muster/services") if each["Name"] == "huge"]
    assert line.items() <= why.items()


def test_a_task_in_back_off(shared):
    task = jobs.shell_task("main", "echo no database >&2; exit 3")
    shared.run(job_of("it's$(crashing)", task, Services=[jobs.service("crasher")], RestartPolicy=slowly()))
    (row,) = why_when(shared, "crasher", "back-off")["Instances"]
    (state,) = shared.api.get(f"/v1/allocation/{row['AllocID']}")["TaskStates"].values()
    assert 600 * SECOND <= row["RetryTime"] - state["Events"][-1]["Time"] <= 750 * SECOND
    assert 'task "main" waits to restart: Exit Code: 3; restart 1 is due at 2' in said(shared, "crasher")
    eventually(lambda: follow(shared, row["Command"]) == "no database\n")


def slowly():
    return jobs.restart_policy(Attempts=2, Delay=600 * SECOND)


def test_a_failed_task_and_a_failed_artifact(site, shared):
    later = {"Unlimited": True, "Delay": 600 * SECOND, "DelayFunction": "constant"}
    once = jobs.restart_policy(Attempts=0)
    shared.run(
        job_of("failer", jobs.shell_task("main", "exit 4"), RestartPolicy=once, ReschedulePolicy=later)
    )
    artifact = {"GetterSource": f"http://127.0.0.1:{site.static_port}/app.tgz"}
    shared.run(job_of("fetcher", sleeper(Artifacts=[artifact]), RestartPolicy=slowly()))
    (row,) = why_when(shared, "failer", "rescheduling")["Instances"]
    assert row["Reason"].startswith(
        'task "main" failed: Exit Code: 4 (Policy allows no restarts); it is resch'
    )
    due = timestamp(row["RetryTime"])
    eventually(
        lambda: due in [each.get("WaitUntil") for each in shared.api.get("/v1/job/failer/evaluations")]
    )
    assert "app.tgz" in why_when(shared, "fetcher", "artifact")["Instances"][0]["Reason"]


def test_a_failing_check_wakes_a_watcher_with_its_output(shared):
    shared.run(jobs.web_job("sickly"))
    (row,) = why_when(shared, "sickly", "ready")["Instances"]
    index = shared.api.request("GET", path_of("sickly")).index
    shared.run(job_of("bystander"))
    why_when(shared, "bystander", "ready")
    assert shared.api.request("GET", path_of("sickly", f"index={index}&wait=50ms")).index == index
    with ThreadPoolExecutor() as pool:
        woken = pool.submit(shared.api.request, "GET", path_of("sickly", f"index={index}"))
        next(shared.data.glob(f"**/{row['AllocID']}/web/local")).joinpath("sick").touch()
        assert woken.result().index > index
    assert woken.result().json["Instances"][0]["Checks"] == [
        {"Name": "health", "Status": "critical", "Output": "the database is on fire", "StatusCode": 500}
    ]
    assert "critical, HTTP 500\n    | the database is on fire\n" in said(shared, "sickly")


def test_a_template_that_waits(site, shared):
    text = '{{ with nomadVar "nomad/jobs/waiter" }}{{ .key }}{{ end }}'
    shared.run(job_of("waiter", sleeper(Templates=[{"EmbeddedTmpl": text, "DestPath": "local/a"}])))
    why_when(shared, "waiter", "template")
    assert 'a template of task "main" waits for nomad.var.block(nomad/jobs/waiter' in said(shared, "waiter")
    assert not site.tasks("waiter")
    shared.api.put("/v1/var/nomad/jobs/waiter", {"Items": {"key": "value"}})
    assert why_when(shared, "waiter", "ready")["Verdict"] == "healthy"


def test_an_outside_service(shared):
    check = {"CheckID": "beat", "Name": "beat", "TTL": "1h"}
    shared.consul.put("/v1/agent/service/register", {"Name": "Db", "Port": 5432, "Check": check})
    shared.consul.put("/v1/agent/check/update/beat", {"Status": "critical", "Output": ESCAPES})
    eventually(lambda: why_when(shared, "Db", "check")["Instances"][0]["Checks"][0]["Output"] == ESCAPES)
    text = said(shared, "Db")
    assert "| \\x1b[2Jdisk \\x1b]0;x\\x07full\n    | Next: forged" in text
    assert text.replace("\n", "").isprintable()
    reader = shared.api.with_token(new_token(shared.api, 'namespace "*" { policy = "read" }')["SecretID"])
    (row,) = reader.get(path_of("Db"))["Instances"]
    assert (row["Checks"], row["NodeName"]) == ([], "")
    assert row["Reason"] == reader.get("/v1/service/Db?all=true")[0]["Reason"]

    shared.consul.put("/v1/agent/check/pass/beat")
    shared.consul.put("/v1/agent/service/maintenance/Db?enable=true&reason=new+disks")
    assert "new disks" in why_when(shared, "Db", "maintenance")["Instances"][0]["Reason"]
    assert '"Db" differs only in case' in shared.api.get(path_of("db"))["Summary"]


@pytest.mark.lengthy
def test_a_silent_node(cluster):
    server = cluster.start_server(heartbeat_grace="10m")
    node = cluster.start_node(server, "far")
    server.run(jobs.web_job("remote"))
    why_when(server, "remote", "ready")
    (task,) = cluster.tasks("remote")
    # The server suspects only what it has once reached, and it saves which those are.
    eventually(lambda: b"127.0.0.1" in b"".join(each.read_bytes() for each in server.data.glob("reach/*")))
    node.kill()
    eventually(
        lambda: '"far" is silent, so this is' in server.api.get(path_of("remote"))["Instances"][0]["Reason"]
    )
    server.run(job_of("newcomer"))
    assert 'node "far", which has not' in why_when(server, "newcomer", "unreported")["Instances"][0]["Reason"]
    os.kill(task.pid, signal.SIGKILL)
    why_when(server, "remote", "node-silent")
    assert f'its node "far" is silent, and 127.0.0.1:{min(task.ports)} refuses' in said(server, "remote")
