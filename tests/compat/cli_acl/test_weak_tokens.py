"""Each command works with no more than Nomad's own needs for it."""

import json
import re
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.harness import jobs
from tests.harness.acl import new_token
from tests.harness.programs import MUSTER, ROOT, clean_environment, require_nomad
from tests.harness.waiting import eventually

TALK = "echo hello; while :; do sleep 0.2; done"
CANARIES = {"Canary": 1, "MinHealthyTime": 1_000_000, "HealthCheck": "task_states"}


def job(name, script=TALK, update=None, **fields):
    task = jobs.shell_task("main", script)
    return jobs.job(jobs.group(task, Update=update or {"MaxParallel": 0}), name=name, **fields)


def batch(name, **fields):
    return jobs.job(jobs.group(jobs.shell_task("main", "true")), name=name, Type="batch", **fields)


def submit(api, definition):
    api.post("/v1/jobs", {"Job": definition})


def running(api, name):
    def find():
        listed = api.get(f"/v1/job/{name}/allocations")
        return [
            each for each in listed if (each["ClientStatus"], each["DesiredStatus"]) == ("running", "run")
        ]

    return eventually(find)[0]


def token(server, *needs):
    """A need is a capability in the default namespace, or like "node:read"."""
    rules = [
        f'{kind} {{ policy = "{level}" }}'
        for kind, _, level in (each.partition(":") for each in needs)
        if level
    ]
    if capabilities := [each for each in needs if ":" not in each]:
        rules.append(f'namespace "default" {{ capabilities = {json.dumps(capabilities)} }}')
    return new_token(server.api, "\n".join(rules))


@pytest.fixture
def weak(muster, server):
    """Runs a line with a token that has just these needs."""
    return lambda needs, line, **options: muster.run(
        line, token=token(server, *needs.split())["SecretID"], **options
    )


@pytest.fixture(scope="module")
def steady(server):
    """The allocation of a job that no test changes."""
    definition = job("steady")
    definition["TaskGroups"][0]["Services"] = [{"Name": "steady", "Provider": "nomad"}]
    submit(server.api, definition)
    allocation = running(server.api, "steady")
    eventually(lambda: server.api.get("/v1/service/steady"))
    logs = f"/v1/client/fs/logs/{allocation['ID']}?task=main&type=stdout&plain=true"
    eventually(lambda: server.api.request("GET", logs).text == "hello\n")
    return allocation


def test_reading(weak, server, steady):
    Path("job.json").write_text(json.dumps(job("steady")))
    allocation, node, evaluation = (steady[key][:8] for key in ("ID", "NodeID", "EvalID"))
    for needs, line, expected in [
        ("list-jobs", "job status", "steady"),
        ("read-job", "job status steady", allocation),
        ("read-job", "job status -json steady", allocation),
        ("read-job", "job inspect steady", "TaskGroups"),
        ("read-job", "job history -p steady", "Version"),
        ("read-job", "job allocs steady", allocation),
        ("read-job", "job deployments steady", "No deployment"),
        ("read-job", "job validate job.json", "successful"),
        ("read-job", f"alloc status -verbose -stats {allocation}", "running"),
        ("read-job", f"alloc checks {allocation}", ""),
        ("read-job", "eval list", evaluation),
        ("read-job", f"eval status -monitor {evaluation}", "complete"),
        ("read-job", "deployment list", ""),
        ("read-job", "service list", "steady"),
        ("read-job", "service info steady", allocation),
        ("read-job", "namespace list", "default"),
        ("read-job", "status steady", allocation),
        ("read-job", f"status {allocation}", "running"),
        ("read-job read-logs", f"alloc logs {allocation}", "hello"),
        ("read-job read-logs", "alloc logs -n 1 -job steady", "hello"),
        ("read-job read-fs", f"alloc fs {allocation} alloc/logs", "main.stdout.0"),
        ("read-job alloc-exec alloc-node-exec", f"alloc exec -i=false {allocation} echo inside", "inside"),
        ("node:read", "node status -allocs", node),
        ("node:read", f"node status -stats -verbose {node}", "Uptime"),
        ("node:read", f"node meta read -node-id {node}", "Meta"),
        ("node:read", f"status {node}", "ready"),
        ("node:read agent:read", "node status -self", node),
        ("node:read", "server members", "alive"),
        ("operator:read", "operator scheduler get-config", "binpack"),
    ]:
        printed = weak(needs, line)
        assert expected in printed.out, line
        assert "denied" not in printed.err, line
    assert "a prefix needs a token with list-jobs" in weak("read-job", "job status stea", code=1).err


def test_changing_a_job_that_the_token_may_not_read(weak, server):
    Path("job.json").write_text(json.dumps(job("blind")))
    weak("plan-job", "job plan job.json", code=1)
    printed = weak("submit-job", "job run job.json", code=1)
    assert re.fullmatch(r"Evaluation ID: [\w-]{36}\n", printed.out)
    assert "the change is made, but following it needs a token with read-job" in printed.err
    running(server.api, "blind")
    blind = clean_environment(**server.variables | {"NOMAD_TOKEN": token(server, "submit-job")["SecretID"]})
    real = subprocess.run(
        [require_nomad(), "job", "run", "-json", "job.json"],
        env=blind,
        capture_output=True,
        text=True,
        check=False,
    )
    assert (real.returncode, "Monitoring evaluation" in real.stdout) == (1, True), real

    def count():
        return server.api.get("/v1/job/blind")["TaskGroups"][0]["Count"]

    weak("scale-job read-job-scaling", "job scale -detach blind 2")
    assert count() == 2
    weak("scale-job", "job scale blind app 0", code=1)
    assert count() == 0
    weak("revert-job", "job revert -detach blind 0")
    assert count() == 1
    assert "Evaluation ID" in weak("evaluate-job", "job eval -detach blind").out
    weak("deregister-job read-job", "job stop blind")
    assert server.api.get("/v1/job/blind")["Stop"]
    weak("register-job read-job", "job start -detach blind")
    assert not server.api.get("/v1/job/blind")["Stop"]


def test_launching(weak, server):
    submit(server.api, batch("asked", ParameterizedJob={}))
    submit(server.api, batch("timed", Periodic={"Enabled": True, "SpecType": "cron", "Spec": "0 0 29 2 *"}))
    weak("dispatch-job", "job dispatch -detach asked")
    weak("force-periodic-job", "job periodic force -detach timed")
    assert {"asked", "timed"} <= {each["ParentID"] for each in server.api.get("/v1/jobs")}
    printed = weak("read-job", "job status asked")
    assert "Children Job Summary" in printed.out
    assert "cannot list the jobs that it launched" in printed.err
    assert "is not periodic" in weak("force-periodic-job read-job", "job periodic force asked", code=1).err


def test_allocations_and_deployments(weak, server):
    Path("job.json").write_text(json.dumps(job("rolled", update=CANARIES)))
    assert "successful" in weak("submit-job read-job", "job run job.json").out
    allocation = running(server.api, "rolled")["ID"]
    assert "Permission denied" in weak("read-job", "job restart -yes rolled", code=1).err
    assert "is ready" in weak("alloc-lifecycle read-job", "job restart rolled").out
    weak("alloc-lifecycle read-job", f"alloc signal -s CONT {allocation}")

    submit(server.api, job("rolled", f"{TALK} # anew", CANARIES))

    def has_a_healthy_canary():
        latest = server.api.get("/v1/job/rolled/deployment")
        return latest["JobVersion"] == 1 and latest["TaskGroups"]["app"]["HealthyAllocs"] and latest["ID"]

    deployment = eventually(has_a_healthy_canary)
    weak("pause-deployment read-job", f"deployment pause {deployment}")
    weak("pause-deployment read-job", f"deployment resume -detach {deployment}")
    weak("promote-deployment read-job", "job promote -detach rolled")
    assert "successful" in weak("read-job", f"deployment status -monitor {deployment}").out
    weak("alloc-lifecycle read-job", f"alloc stop -detach {running(server.api, 'rolled')['ID']}")


def test_pools_and_the_operators_commands(muster, weak, server):
    muster("node pool init")
    rules = 'node_pool "example" { policy = "write" }\nnode { policy = "read" }'
    secret = new_token(server.api, rules)["SecretID"]
    for line in ("apply pool.nomad.hcl", "list", "info example"):
        assert "example" in muster(f"node pool {line}", token=secret)
    for line in ("nodes example", "jobs example", "delete example"):
        muster(f"node pool {line}", token=secret)
    assert "example" not in muster("node pool list")
    weak("operator:write", "operator scheduler set-config -preempt-batch-scheduler=true")
    config = server.api.get("/v1/operator/scheduler/configuration")["SchedulerConfig"]
    assert config["PreemptionConfig"]["BatchSchedulerEnabled"]


def test_changing_a_node(weak, server, steady):
    node = steady["NodeID"]
    weak("node:write", f"node eligibility -disable {node[:8]}")
    assert server.api.get(f"/v1/node/{node}")["SchedulingEligibility"] == "ineligible"
    weak("node:write", f"node drain -disable -yes {node[:8]}")
    weak("node:write", f"node eligibility -enable {node[:8]}")
    assert server.api.get(f"/v1/node/{node}")["SchedulingEligibility"] == "eligible"


def test_a_refusal_says_what_is_needed_and_how_to_give_it(muster, weak, server, steady):
    assert "No token was sent. Give one with NOMAD_TOKEN or -token" in muster.error("node status", token="")
    for line, need in [
        ("node status", "node:read"),
        (f"alloc logs {steady['ID']}", "read-logs"),
        (f"alloc exec -i=false {steady['ID']} true", "alloc-exec"),
    ]:
        refusal = weak("read-job", line, code=1).err
        assert "Give another token with NOMAD_TOKEN or -token" in refusal
        assert need in refusal or not server.is_muster


@contextmanager
def following(secret, *words):
    with Path("output").open("w") as output:
        process = subprocess.Popen(
            [MUSTER, *words[:2], f"-token={secret}", *words[2:]],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
        )
    with process:
        try:
            eventually(lambda: re.search("hello|Monitoring deployment", Path("output").read_text()))
            yield process
        finally:
            process.kill()


def test_a_monitor_whose_token_is_revoked_fails(muster, server):
    stuck = job(
        "stuck",
        update=CANARIES,
        Constraints=[{"LTarget": "${node.class}", "RTarget": "none", "Operand": "="}],
    )
    Path("job.json").write_text(json.dumps(stuck))
    made = token(server, "submit-job", "read-job")
    with following(made["SecretID"], "job", "run", "job.json") as process:
        muster(f"acl token delete {made['AccessorID']}")
        assert process.wait(60) == 1
    assert "Give another token" in Path("output").read_text()


@pytest.mark.parametrize("server", ["muster"], indirect=True)
class TestWhatOnlyMusterDoes:
    @pytest.mark.parametrize(
        "words",
        [
            ("logs", "-f", "-job", "steady"),
            ("fs", "-f", "-job", "steady", "alloc/logs/main.stdout.0"),
            ("exec", "-job", "steady", "sh", "-c", "echo hello; cat"),
        ],
        ids=lambda words: words[0],
    )
    def test_a_stream_that_a_revocation_ends_says_so(self, muster, server, steady, words):
        made = token(server, "read-job", "read-logs", "read-fs", "alloc-exec", "alloc-node-exec")
        with following(made["SecretID"], "alloc", *words) as process:
            muster(f"acl token delete {made['AccessorID']}")
            assert process.wait(60) == 1
        said = Path("output").read_text()
        assert re.search("Error: .*(token no longer allows it|token has ended)", said)
        assert made["SecretID"] not in said

    def test_a_filtered_list_says_so(self, muster, weak, steady):
        muster("namespace apply hidden")
        printed = weak("read-job", "namespace list")
        assert "hidden" not in printed.out
        assert printed.err.count("filtered by ACLs") == 1
        assert muster.run("namespace list").err == ""

    def test_the_commands_of_the_consul_port(self, muster, server, monkeypatch):
        monkeypatch.setenv("CONSUL_HTTP_ADDR", server.consul.url)
        rules = 'key_prefix "a/mine" { policy = "write" }\nservice "db" { policy = "write" }'
        secret = new_token(server.api, rules)["SecretID"]
        muster("kv put a/other 1", token=server.token)
        muster("kv put a/mine 2", token=secret)
        exported = muster.run("kv export a/", token=secret)
        assert [each["key"] for each in json.loads(exported.out)] == ["a/mine"]
        assert "filtered by ACLs" in exported.err
        for line in (
            "kv put a/other 3",
            "kv get a/other",
            "kv delete a/other",
            "service register -name=other",
        ):
            assert "Give another token with CONSUL_HTTP_TOKEN" in muster.error(line, token=secret)
        muster("service register -name=db -port=1", token=secret)
        eventually(lambda: server.consul.get("/v1/catalog/service/db"))
        muster(f"service deregister -id=db -node={server.name}", token=secret)
        eventually(lambda: server.consul.get("/v1/catalog/service/db") == [])

    def test_the_doctor_finds_no_drift_and_knows_when_it_is_blind(self, server, steady):
        def examine(secret):
            tokens = (f"-token={secret}", f"-consul-token={secret}")
            agents = f"-consul-agents=https://{{address}}:{server.consul.port}"
            done = server.cli("doctor", "-json", "-settle=0s", agents, *tokens)
            assert secret not in done.stdout + done.stderr
            report = json.loads(done.stdout)
            return done.returncode, report["Findings"], bool(report["Blind"])

        reader = "".join(path.read_text() for path in (ROOT / "examples/doctor").glob("*-policy.hcl"))
        assert examine(server.token) == (0, [], False)
        assert examine(new_token(server.api, reader)["SecretID"]) == (0, [], False)
        assert examine(token(server, "list-jobs", "node:read")["SecretID"]) == (1, [], True)

    def test_a_task_reads_its_variable_through_its_socket(self, muster, server, tmp_path):
        (tmp_path / "answer").touch()
        muster("var put nomad/jobs/inside password=hunter2")
        ask = f"{MUSTER} var get -address=unix://$NOMAD_SECRETS_DIR/api.sock -item=password nomad/jobs/inside"
        definition = job("inside", f"{ask} > {tmp_path}/answer 2>&1; {TALK}")
        definition["TaskGroups"][0]["Tasks"][0]["Identity"] = {"Env": True}
        submit(server.api, definition)
        assert eventually((tmp_path / "answer").read_text) == "hunter2"

    def test_a_drain_does_not_say_that_what_it_cannot_see_has_stopped(self, muster, weak, steady):
        """It is the last, since it empties the only node."""
        printed = weak("node:write", f"node drain -enable -force -yes {steady['NodeID']}")
        assert "allocations that this token may not read could still be running" in printed.out
        assert "all allocations have stopped" not in printed.out
        muster(f"node drain -disable -yes {steady['NodeID']}")
