"""`muster operator debug` on real agents, with ACLs and TLS."""

import base64
import json
import secrets
import tarfile
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.harness.acl import new_token, start_closed, start_closed_node
from tests.harness.jobs import SECOND, group, job, restart_policy, service, shell_task, task, web_job
from tests.harness.muster import Cluster
from tests.harness.servers import three_servers
from tests.harness.waiting import eventually

ODD_NAME = "../../é"
JOB_ACL = {"Namespace": "default", "JobID": "shop"}
ONCE = restart_policy(Delay=600 * SECOND)


class Planted(dict):
    """A new secret for each place."""

    def __missing__(self, place):
        return self.setdefault(place, f"s{secrets.token_hex(9)}")


def disguises(secret):
    """Base64 has three forms, by where in a text the secret begins."""
    raw = secret.encode()
    yield from (raw, raw.hex().encode(), raw.hex().upper().encode())
    for shift in range(3):
        yield base64.b64encode(raw[shift:])[:-4]


def debug(agent, path, *flags):
    result = agent.cli("operator", "debug", "-output", path, *flags)
    assert result.returncode == 0, result.stderr
    with tarfile.open(path) as archive:
        files = {each.name.partition("/")[2]: archive.extractfile(each).read() for each in archive}
    return files, json.loads(files["index.json"]), result


def only(files, start, end):
    (content,) = (each for name, each in files.items() if name.startswith(start) and name.endswith(end))
    return json.loads(content)


def secret_job(s, closed_port):
    template = '{{ with nomadVar "nomad/jobs/shop" }}{{ .key }}{{ end }} {{ key "k" }} ' + s["template"]
    script = {"Name": "script", "Type": "script", "Interval": SECOND, "Timeout": 10 * SECOND}
    script |= {"Command": "/bin/sh", "Args": ["-c", f"echo {s['check output']}; exit 2"], "TaskName": "main"}
    http = {"Name": "http", "Type": "http", "Interval": SECOND, "Timeout": SECOND, "Notes": s["notes"]}
    http |= {"Path": f"/{s['check path']}?key={s['check query']}", "Method": "POST", "Body": s["check body"]}
    http |= {"Header": {"Authorization": [s["check header"]]}}
    tags = [f"traefik.http.middlewares.a.basicauth.users=me:$apr1${s['hash']}", s["tag"], f"{s['tag key']}="]
    main = shell_task(
        "main",
        f"cat local/file; echo {s['argument']} >&2; exec sleep 600",
        Env={"PASSWORD": s["env"]},
        Meta={"owner": s["task meta"]},
        Identity={"Name": "default", "File": True, "Filepath": "local/token"},
        Templates=[{"EmbeddedTmpl": template, "DestPath": "local/file"}],
    )
    source = f"http://me:{s['url password']}@127.0.0.1:{closed_port}/{s['url path']}?k={s['url query']}"
    artifact = {"GetterSource": source, "GetterHeaders": {"X-Key": s["artifact header"]}}
    artifact |= {"GetterOptions": {"sig": s["artifact option"]}, "RelativeDest": "local/"}
    broken = {"EmbeddedTmpl": f'{{{{ "{s["template error"]}" | parseInt }}}}', "DestPath": "local/x"}
    auth = {"username": "me", "password": s["driver auth"]}
    container = {"image": "redis:7", "auth": [auth], "labels": [{s["label key"]: s["label"]}]}
    shown = service(
        "shop", Provider="consul", Checks=[script, http], Tags=tags, Meta={"k": s["service meta"]}
    )
    rule = {"LTarget": "${meta.rack}", "Operand": "=", "RTarget": s["constraint"]}
    return job(
        group(main, Services=[shown], Meta={"k": s["group meta"]}),
        group(
            shell_task("get", "true", Artifacts=[artifact], RestartPolicy=ONCE),
            name="artifact",
            Services=[service("download")],
        ),
        group(shell_task("render", "true", Templates=[broken], RestartPolicy=ONCE), name="template"),
        group(task("start", f"/no/such --key={s['command line']}", RestartPolicy=ONCE), name="command"),
        group({"Name": "db", "Driver": "docker", "Config": container}, name="docker", Count=0),
        group(shell_task("never", "true"), name="unplaced", Constraints=[rule]),
        name="shop",
        Meta={"k": s["job meta"]},
        UI={"Description": s["ui"]},
    )


def plant(cluster, server, node, s):
    api = server.api
    api.put("/v1/var/nomad/jobs/shop", {"Items": {"key": s["variable"]}})
    server.consul.put("/v1/kv/k", s["kv"].encode())
    api.post("/v1/acl/policy/kv", {"Name": "kv", "Rules": 'key "k" { policy = "read" }', "JobACL": JOB_ACL})
    s["client token"] = new_token(api, 'node { policy = "read" }')["SecretID"]
    submission = {"Source": f"# {s['source']}", "Format": "hcl2", "Variables": f'a = "{s["var file"]}"'}
    submission["VariableFlags"] = {"b": s["var flag"]}
    api.post("/v1/jobs", {"Job": secret_job(s, cluster.static_port), "Submission": submission})
    parent = job(group(shell_task("t", "true")), name="batch", Type="batch")
    server.run(parent | {"ParameterizedJob": {"MetaOptional": ["k"]}})
    payload = base64.b64encode(s["payload"].encode()).decode()
    order = {"Payload": payload, "Meta": {"k": s["dispatch meta"]}}
    api.post(f"/v1/job/batch/dispatch?idempotency_token={s['idempotency token']}", order)
    server.run(job(group(shell_task("t", "true"), Count=0), name=ODD_NAME))
    check = {"TTL": "1h", "Notes": s["outside notes"]}
    outside = {
        "Name": "outside",
        "Tags": [s["outside tag"]],
        "Meta": {"k": s["outside meta"]},
        "Check": check,
    }
    node.consul.put("/v1/agent/service/register", outside)
    node.consul.put(f"/v1/agent/check/fail/service:outside?note={s['outside output']}")
    node.consul.put("/v1/agent/service/register", {"Name": "gone"})
    eventually(lambda: api.get("/v1/muster/history/gone")["Changes"])
    node.consul.put("/v1/agent/service/deregister/gone")
    node.consul.put(f"/v1/agent/service/maintenance/outside?enable=true&reason={s['maintenance']}")

    def has_spread():
        paths = ("allocations", "evaluations", "muster/why/shop", "muster/why/outside")
        text = json.dumps([api.get(f"/v1/{path}") for path in paths])
        for place in ("check output", "template error", "command line", "constraint", "maintenance"):
            assert s[place] in text, place
        assert api.get("/v1/muster/why/download")["Cause"] == "artifact"
        assert s["task meta"] in json.dumps(node.api.get("/v1/metrics"))
        return len(api.get("/v1/muster/history/gone")["Changes"]) == 2

    eventually(has_spread)
    (rendered,) = node.data.rglob("main/local/file")
    assert rendered.read_text() == f"{s['variable']} {s['kv']} {s['template']}"
    s["identity"] = rendered.with_name("token").read_text().rpartition(".")[2]
    # The node's log names the program.
    allocation_id = rendered.parts[-4]
    node.cli("alloc", "exec", "-task", "main", allocation_id, f"/{s['exec']}", input="")
    assert s["exec"] in node.api.request("GET", "/v1/muster/debug/agent").text


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    folder, s = tmp_path_factory.mktemp("debug"), Planted()
    with closing(Cluster(folder).use_tls()) as cluster:
        cluster.environment["SOME_KEY"] = s["agent's environment"]
        defined = {"name": "defined", "meta": {"k": s["definition"]}}
        server = start_closed(cluster, "server", client=None, log_level="error", service=defined)
        add = cluster.add
        telemetry = {"include_alloc_metadata_in_metrics": True, "allowed_metadata_keys_in_metrics": ["owner"]}
        cluster.add = lambda name, **settings: add(name, telemetry=telemetry, **settings)
        node = start_closed_node(
            cluster, server, meta={"k": s["node meta"]}, acl={"tokens": {"dns": s["dns"]}}
        )
        s["management token"], s["join token"] = server.token, node.config["acl"]["tokens"]["join"][-40:]
        s["TLS key"] = Path(node.config["tls"]["key_file"]).read_text().splitlines()[2]
        (root_key,) = server.data.rglob("root.key")
        s["root key"] = root_key.read_text().strip()
        plant(cluster, server, node, s)
        files, index, _ = debug(server, folder / "whole.tar.gz")
        yield SimpleNamespace(server=server, node=node, planted=s, files=files, index=index, folder=folder)
    assert not any("Traceback" in agent.log.read_text() for agent in cluster.agents)


@pytest.mark.lengthy
def test_no_planted_secret_is_in_the_archive(scene):
    assert scene.index["Missing"] == scene.index["Partial"] == {}
    found = [
        (place, name)
        for place, secret in scene.planted.items()
        for name, content in scene.files.items()
        if any(each in name.encode() + content for each in disguises(secret))
    ]
    assert found == []


@pytest.mark.lengthy
def test_the_facts_are_there(scene):
    files = scene.files
    assert sorted(files) == sorted([*scene.index["Files"], "index.json"])
    assert (scene.folder / "whole.tar.gz").stat().st_mode & 0o777 == 0o600
    assert json.loads(files["jobs/default/%2E%2E%2F%2E%2E%2F%C3%A9.json"])["ID"] == ODD_NAME

    groups = {each["Name"]: each for each in json.loads(files["jobs/default/shop.json"])["TaskGroups"]}
    assert groups["app"]["Tasks"][0]["Env"] == {"PASSWORD": "<19 characters>"}
    assert groups["app"]["Services"][0]["Tags"][0].startswith("traefik.http.middlewares.a.basicauth.users=<")
    assert groups["docker"]["Tasks"][0]["Config"]["image"] == "redis:7"
    assert groups["artifact"]["Tasks"][0]["Artifacts"][0]["GetterSource"].startswith("http://127.0.0.1:")
    assert b"Failed Artifact Download" in files["cluster/allocations.json"]
    assert b"Task started by client" in files["cluster/allocations.json"]
    assert b"${meta.rack} = <...>" in files["cluster/evaluations.json"]
    assert json.loads(files["cluster/deployments.json"])[-1]["JobID"] == "shop"

    why = json.loads(files["services/default/shop/why.json"])
    assert (why["Verdict"], why["Cause"]) == ("starting", "check-pending")
    assert why["Instances"][0]["Reason"].startswith('check "')
    last = json.loads(files["services/default/gone/history.json"])["Changes"][-1]
    assert last["Cause"] == 'it was deregistered at the agent "node"'

    # Its log_level keeps that line from standard error.
    lines = json.loads(files["servers/server/log.json"])["Lines"]
    assert ("A node connected", "node") in [(each["Event"], each["Fields"].get("node")) for each in lines]
    assert "A node connected" not in scene.server.log.read_text()
    about = only(files, "nodes/node-", "agent.json")
    assert about["Config"]["acl"]["join_token"] == "<set>"
    assert about["Config"]["client"]["network_interface"] == "lo"
    assert {"main": "running"} in [each["Tasks"] for each in about["Node"]["Allocations"]]
    assert "Connected to a server" in [each["Event"] for each in only(files, "nodes/", "log.json")["Lines"]]
    assert "nomad.client.uptime" in [each["Name"] for each in only(files, "nodes/", "metrics.json")["Gauges"]]
    stacks = only(files, "nodes/", "stacks.json")
    assert any("Uplink.run" in each["Frames"][0] and len(each["Frames"]) > 1 for each in stacks["Tasks"])
    assert "MainThread" in [each["Name"] for each in stacks["Threads"]]


@pytest.mark.lengthy
def test_a_weak_token_gets_what_it_may_read_and_is_told_the_rest(scene, tmp_path):
    token = new_token(scene.server.api, 'agent { policy = "read" }\nnode { policy = "read" }')["SecretID"]
    files, index, result = debug(scene.node, tmp_path / "weak", "-token", token, "-node-id", "node,nobody")

    assert {"agent/log.json", "servers/server/log.json"} < set(files)
    assert only(files, "nodes/", "agent.json")["Node"]["Allocations"] == []
    assert not any(b'"shop"' in content for name, content in files.items() if name.endswith("metrics.json"))
    assert not any(name.startswith(("jobs/", "services/")) for name in files)
    assert index["Missing"]["cluster/scheduler.json"].startswith("Permission denied")
    assert "no node has the name" in index["Missing"]["nodes/nobody"]
    assert "cluster/jobs.json" in index["Missing"] | index["Partial"]
    assert "operator:read" in result.stderr


@pytest.mark.lengthy
def test_a_node_that_hangs_costs_only_its_own_part(scene, tmp_path):
    def attempt():
        with scene.node.frozen():
            files, index, _ = debug(scene.server, tmp_path / secrets.token_hex(4), "-timeout", "2s")
        assert [name.rpartition("-")[0] for name in index["Missing"]] == ["nodes/node"]
        return only(files, "nodes/", "node.json") and "services/default/shop/why.json" in files

    eventually(attempt)  # On a machine that stalls, more may be late.


@pytest.mark.lengthy
def test_without_etcd_every_server_that_lives_is_in_it(tmp_path):
    with three_servers(tmp_path, prints_logs=False) as servers:
        servers.insist("POST", "/v1/jobs", {"Job": web_job()})
        asked, other, dead = servers.all
        eventually(lambda: asked.api.get("/v1/job/web?stale"))
        dead.kill()

        def attempt():
            files, index, _ = debug(asked, tmp_path / secrets.token_hex(4), "-timeout", "2s")
            assert "Connection refused" in index["Missing"][f"servers/{dead.name}"]
            assert {f"servers/{each.name}/log.json" for each in (asked, other)} < set(files)
            assert json.loads(files["services/default/web/why.json"])["Name"] == "web"
            return "jobs/default/web.json" in files

        servers.etcd.kill()
        eventually(lambda: asked.api.request("GET", "/v1/agent/health").status == 503)
        eventually(attempt)
