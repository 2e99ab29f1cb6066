"""Tokens, policies and roles on real agents: what the comparisons with Nomad and Consul cannot show."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness.acl import new_token, start_closed, start_closed_node
from tests.harness.jobs import group, job, task
from tests.harness.muster import Cluster
from tests.harness.waiting import eventually

pytestmark = pytest.mark.lengthy

READS_JOBS = 'namespace "default" { policy = "read" }'


@pytest.fixture(scope="module")
def agents(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("acls"))
    try:
        server = start_closed(cluster, "server", client=None)
        yield server, start_closed_node(cluster, server)
    finally:
        cluster.close()
    assert all("Traceback" not in each.log.read_text() for each in cluster.agents)


@pytest.fixture
def server(agents):
    return agents[0]


@pytest.fixture
def node(agents):
    """It forwards every request."""
    return agents[1]


def refusal(api, method, path, body=None):
    reply = api.request(method, path, body)
    return f"{reply.status} {reply.text.strip()}"


def test_a_secret_is_shown_once_and_stored_nowhere(server, node):
    made = [new_token(node.api, READS_JOBS), node.consul.put("/v1/acl/token", {})]
    made.append(node.consul.put(f"/v1/acl/token/{made[0]['AccessorID']}/clone"))
    shown = ""
    for api in (node.api, node.consul):
        shown += api.request("GET", "/v1/acl/tokens").text
        for token in made:
            own = api.with_token(token["SecretID"]).get("/v1/acl/token/self")
            assert (own["AccessorID"], own["SecretID"]) == (token["AccessorID"], token["SecretID"])
            shown += str(api.get(f"/v1/acl/token/{token['AccessorID']}"))
            shown += refusal(api, "DELETE", f"/v1/acl/token/{token['SecretID']}")  # A common slip.
    assert all(token["AccessorID"] in shown and token["SecretID"] not in shown for token in made)
    stored = b"".join(path.read_bytes() for path in server.data.rglob("*") if path.is_file())
    assert all(token["AccessorID"].encode() in stored for token in made)
    assert not any(token["SecretID"].encode() in stored for token in made)


def test_only_the_leaders_data_folder_resets_the_bootstrap(server, node):
    stranger = node.api.with_token("")

    def reset_index():
        return re.search(r"^400 .*reset index: (\d+)", refusal(stranger, "PUT", "/v1/acl/bootstrap"))[1]

    (node.data / "acl-bootstrap-reset").write_text(first := reset_index())
    assert reset_index() == first
    (server.data / "server").mkdir(exist_ok=True)
    for api, name in ((stranger, "server/acl-bootstrap-reset"), (node.consul, "acl-bootstrap-reset")):
        file, index = server.data / name, reset_index()
        file.write_text("soon")
        assert "must hold the reset index" in refusal(api, "PUT", "/v1/acl/bootstrap")
        file.write_bytes(f"\ufeff{index}\r\n".encode())
        assert "not a valid UUID" in refusal(api, "PUT", "/v1/acl/bootstrap", {"BootstrapSecret": "weak"})
        secret = api.put("/v1/acl/bootstrap")["SecretID"]
        assert stranger.with_token(secret).get("/v1/acl/token/self")["Type"] == "management"
        assert reset_index() != index and not file.exists()


def test_an_expired_token_is_refused_and_then_collected(node):
    token = new_token(node.api, READS_JOBS, ExpirationTTL="1ms")
    holder, path = node.api.with_token(token["SecretID"]), f"/v1/acl/token/{token['AccessorID']}"
    eventually(lambda: "ACL token expired" in refusal(holder, "GET", "/v1/acl/token/self"))
    assert node.api.get(path)["ExpirationTTL"] == "1ms"
    assert refusal(node.consul, "GET", path) == "403 ACL not found"
    node.api.put("/v1/system/gc")
    assert refusal(node.api, "GET", path) == "404 ACL token not found"


def test_reads_block_until_their_answer_changes(node):
    token = new_token(node.api, READS_JOBS)
    (name,), path = token["Policies"], f"/v1/acl/token/{token['AccessorID']}"

    def after(api, path, *change):
        headers = api.request("GET", path).headers
        index = headers["X-Nomad-Index"] or headers["X-Consul-Index"]
        with ThreadPoolExecutor() as threads:
            waiting = threads.submit(api.request, "GET", f"{path}?index={index}&wait=10m")
            node.api.put(*change)
            return waiting.result().json

    role = {"Name": "awaited", "Policies": [{"Name": name}]}
    role_id = after(node.api, "/v1/acl/role/name/awaited", "/v1/acl/role", role)["ID"]
    renamed = role | {"ID": role_id, "Name": "renamed"}
    assert "renamed" in [
        each["Name"] for each in after(node.consul, "/v1/acl/roles", "/v1/acl/role", renamed)
    ]
    assert after(node.api, path, path, token | {"Name": "one"})["Name"] == "one"
    assert after(node.consul, path, path, token | {"Name": "two"})["Description"] == "two"
    policy = f"/v1/acl/policy/{name}"
    assert after(node.api, policy, policy, {"Name": name, "Rules": ""})["Rules"] == ""


def test_the_right_to_read_acls_gives_no_more_and_the_right_to_write_them_gives_all(node):
    reader, writer = (new_token(node.api, f'acl = "{level}"')["SecretID"] for level in ("read", "write"))
    boss, questions = {"Policies": [{"Name": "global-management"}]}, [{"Resource": "acl", "Access": "write"}]
    for secret, may_write in ((reader, False), (writer, True)):
        assert node.api.with_token(secret).request("GET", "/v1/acl/tokens").status == 403
        consul = node.consul.with_token(secret)
        assert consul.get("/v1/acl/tokens")
        assert consul.post("/v1/internal/acl/authorize", questions) == [questions[0] | {"Allow": may_write}]
    own = node.consul.with_token(reader).get("/v1/acl/token/self")["AccessorID"]
    for path in ("token", f"token/{own}", f"token/{own}/clone", "role", "policy"):
        assert node.consul.with_token(reader).request("PUT", f"/v1/acl/{path}", boss).status == 403
    made = node.consul.with_token(writer).put("/v1/acl/token", boss)
    assert node.api.with_token(made["SecretID"]).get("/v1/acl/token/self")["Type"] == "management"


def test_a_workload_reads_the_policies_that_are_bound_to_it(node, tmp_path):
    for name in ("mine", "theirs"):
        binding = {"Namespace": "default", "JobID": name}
        node.api.put(f"/v1/acl/policy/{name}", {"Name": name, "Rules": READS_JOBS, "JobACL": binding})
    file = tmp_path / "identity"
    script = f"echo $NOMAD_TOKEN > {file}.new; mv {file}.new {file}; exec sleep 600"
    node.run(job(group(task("main", "/bin/sh", "-c", script, Identity={"Env": True})), name="mine"))
    own = node.api.with_token(eventually(file.read_text).strip())
    assert [each["Name"] for each in own.get("/v1/acl/policy/self")] == ["mine"]
    paths = ("policy/mine", "policy/theirs", "token/self", "tokens")
    assert [own.request("GET", f"/v1/acl/{path}").status for path in paths] == [200, 403, 404, 403]


def test_what_later_consuls_added(node):
    consul, identities = node.consul, [{"NodeName": "web-1.example", "Datacenter": "dc1"}]
    token = consul.put(
        "/v1/acl/token", {"NodeIdentities": identities, "ServiceIdentities": [{"ServiceName": "db"}]}
    )
    assert token["NodeIdentities"] == identities
    assert [each["AccessorID"] for each in consul.get("/v1/acl/tokens?servicename=db")] == [
        token["AccessorID"]
    ]
    questions = [
        {"Resource": "node", "Segment": name, "Access": "write"} for name in ("web-1.example", "other")
    ]
    answers = consul.with_token(token["SecretID"]).post("/v1/internal/acl/authorize", questions)
    assert [each["Allow"] for each in answers] == [True, False]
    assert 'acl = "read"' in consul.get("/v1/acl/policy/name/builtin%2Fglobal-read-only")["Rules"]


def test_refusals_name_their_cause(node):
    bad = {"Name": "bad", "Rules": 'node {\r\n  polcy = "read"\r\n}'}
    for api, method, path, body, message in [
        (
            node.api,
            "PUT",
            "policy/bad",
            bad,
            'rules:2:3: a policy has no "polcy" here. Did you mean "policy"?',
        ),
        (node.consul, "PUT", "policy", bad, 'rules:2:3: a policy has no "polcy"'),
        (
            node.api,
            "PUT",
            "token",
            {"Type": "client", "Policies": ["global-management"]},
            "a management token",
        ),
        (node.api, "PUT", "token", {"Type": "management", "ExpirationTTL": 1.5}, "ExpirationTTL"),
        (node.api, "PUT", "token/onetime", None, "one-time tokens"),
        (node.api, "PUT", "login", {}, "support login"),
        (node.api, "GET", "binding-rules", None, "binding rules"),
        (node.consul, "PUT", "policy", {"Name": "far", "Datacenters": ["dc2"]}, 'datacenter "dc2"'),
        (node.consul, "PUT", "role", {"Name": "x", "Namespace": "team"}, 'Namespace "team"'),
        (node.consul, "PUT", "token", {"Polices": [{"Name": "x"}]}, 'Did you mean "Policies"'),
        (node.consul, "PUT", "token", {"TemplatedPolicies": [{}]}, "TemplatedPolicies"),
        (node.consul, "PUT", "create", {}, "legacy tokens"),
        (node.consul, "GET", "auth-methods", None, "auth methods"),
    ]:
        found = refusal(api, method, f"/v1/acl/{path}", body)
        assert found.startswith("400 ") and message in found, found


def test_without_acls_both_apis_say_so(cluster):
    agent = cluster.start_server()
    eventually(lambda: agent.api.get("/v1/agent/health"))
    for method, path in (("PUT", "bootstrap"), ("GET", "tokens"), ("PUT", "policy/a"), ("DELETE", "role/a")):
        assert refusal(agent.api, method, f"/v1/acl/{path}") == "400 ACL support disabled"
        assert refusal(agent.consul, method, f"/v1/acl/{path}") == "401 ACL support disabled"
    assert agent.api.get("/v1/acl/token/self")["AccessorID"] == "acls-disabled"
