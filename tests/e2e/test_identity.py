"""Real tasks and their identities, on a server and a node with ACLs."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import jwt
import pytest

from tests.harness.acl import new_token, start_closed, start_closed_node
from tests.harness.identity import claims_of, inside, key_of
from tests.harness.jobs import SECOND, group, job, service, shell_task
from tests.harness.muster import Cluster
from tests.harness.servers import three_servers
from tests.harness.waiting import eventually

pytestmark = pytest.mark.lengthy

ISSUER = "https://muster.example"
SHOWN = {"Env": True, "File": True}
# Its renewals show that node and server have talked since some moment.
TICKER = {"Name": "ticker", "Audience": ["nomadproject.io"], "TTL": SECOND, "File": True}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with closing(Cluster(tmp_path_factory.mktemp("identity"))) as cluster:
        cluster.environment |= dict.fromkeys(
            ("NOMAD_TOKEN", "CONSUL_HTTP_TOKEN", "VAULT_TOKEN"), "the-agents"
        )
        server = start_closed(
            cluster, "server", client=None, server={"heartbeat_grace": "1h", "oidc_issuer": ISSUER}
        )
        node = start_closed_node(cluster, server)
        server.api.post("/v1/namespace", {"Name": "other"})
        yield SimpleNamespace(cluster=cluster, server=server, node=node, api=server.api)
    for agent in cluster.agents:
        log = agent.log.read_text()
        assert "Traceback" not in log, log
        assert "eyJ" not in log


@pytest.fixture
def submit(site):
    """Its jobs end with the test."""
    paths = []

    def submit(name, script="exec sleep 900", namespace="default", **fields):
        site.server.run(job(group(shell_task("main", script, **fields)), name=name, Namespace=namespace))
        paths.append(f"/v1/job/{name}?namespace={namespace}")

    yield submit
    for path in paths:
        site.api.delete(path)


@pytest.fixture
def start(site, submit):
    def start(name, *arguments, **fields):
        submit(name, *arguments, **fields)
        return inside(site.cluster, name)

    return start


def events(site, job_id):
    (allocation,) = site.api.get(f"/v1/job/{job_id}/allocations")
    return [each["DisplayMessage"] for each in allocation["TaskStates"]["main"]["Events"]]


def put_variable(site, path, namespace="default"):
    return site.api.put(f"/v1/var/{path}?namespace={namespace}", {"Items": {"key": path}})


def wait_for_two_renewals(task):
    seen = set()
    eventually(lambda: seen.add(task.token("ticker")) or len(seen) > 2)


def verified(agent, token, audience="nomadproject.io"):
    """As an OIDC client does it, with no token of its own."""
    discovery = agent.api.with_token("").get("/.well-known/openid-configuration")
    key = jwt.PyJWKClient(discovery["jwks_uri"].replace(ISSUER, agent.api.url)).get_signing_key_from_jwt(
        token
    )
    return jwt.decode(
        token,
        key,
        discovery["id_token_signing_alg_values_supported"],
        audience=audience,
        issuer=discovery["issuer"],
    )


def test_a_token_reads_its_own_variables_and_its_namespaces_services(site, start):
    task = start("reader", Identity=SHOWN, Services=[service("own", Checks=[])])
    start("stranger", namespace="other", Services=[service("foreign", Checks=[])])
    own = ["nomad/jobs", "nomad/jobs/reader", "nomad/jobs/reader/app", "nomad/jobs/reader/app/main"]
    others = ["nomad/jobs/reader2", "nomad/jobs/reader/app/sibling", "shared"]
    for path in own + others:
        put_variable(site, path)
    put_variable(site, own[1], "other")
    eventually(
        lambda: site.api.get("/v1/service/own") and site.api.get("/v1/service/foreign?namespace=other")
    )
    token = task.environment["NOMAD_TOKEN"]
    for ask in (
        lambda path: task.request(path, token),
        lambda path: site.api.with_token(token).request("GET", path),
    ):
        assert [ask(f"/v1/var/{path}").json["Items"]["key"] for path in own] == own
        assert [each["Path"] for each in ask("/v1/vars?namespace=*").json] == own
        assert [each["AllocID"] for each in ask("/v1/service/own").json] == [task.allocation_id]
        for path in (
            *(f"/v1/var/{path}" for path in others),
            f"/v1/var/{own[1]}?namespace=other",
            "/v1/service/foreign?namespace=other",
            "/v1/job/reader",
        ):
            assert ask(path).status == 403, path
    assert task.request(f"/v1/var/{own[1]}", token, "PUT", {"Items": {"a": "b"}}).status == 403


def test_a_bound_policy_adds_to_its_job_alone_and_for_as_long_as_it_exists(site, start):
    bound, unbound = start("bound", Identity=SHOWN), start("unbound", Identity=SHOWN)

    def status(task):
        return task.request("/v1/job/bound", task.token()).status

    assert status(bound) == 403
    policy = {"Name": "bound", "Rules": 'namespace "default" { policy = "read" }'}
    site.api.post("/v1/acl/policy/bound", policy | {"JobACL": {"Namespace": "default", "JobID": "bound"}})
    eventually(lambda: status(bound) == 200)
    assert status(unbound) == 403
    site.api.delete("/v1/acl/policy/bound")
    eventually(lambda: status(bound) == 403)


def test_a_token_and_its_parked_queries_end_with_its_allocation(site, start):
    token = start("mortal", Identity=SHOWN).token()
    path = (
        f"/v1/var/nomad/jobs/mortal?wait=10m&index={put_variable(site, 'nomad/jobs/mortal')['ModifyIndex']}"
    )
    apis = [agent.api.with_token(token) for agent in (site.server, site.node)]
    with ThreadPoolExecutor() as pool:
        parked = [pool.submit(api.request, "GET", path, timeout=120) for api in apis]
        assert all(api.get("/v1/var/nomad/jobs/mortal") for api in apis)
        assert not any(each.done() for each in parked)
        site.api.delete("/v1/job/mortal")
        assert [each.result().status for each in parked] == [403, 403]
    eventually(lambda: [api.request("GET", "/v1/services").status for api in apis] == [403, 403])


def test_a_token_for_another_audience_is_valid_there_and_opens_no_route(site, start):
    task = start("visitor", Identities=[{"Name": "vault", "Audience": ["vault.io"], "File": True}])
    token = task.token("vault")
    assert verified(site.node, token, "vault.io")["sub"] == "global:default:visitor:app:main:vault"
    assert task.request("/v1/services", token).status == 403
    assert site.server.consul.with_token(token).request("GET", "/v1/catalog/services").status == 403
    assert {"NOMAD_TOKEN", "CONSUL_HTTP_TOKEN", "VAULT_TOKEN"}.isdisjoint(task.environment)
    assert sorted(each.name for each in task.secrets.iterdir()) == ["api.sock", "nomad_vault.jwt"]


def test_a_token_reaches_no_store_no_service_and_no_reader_of_files(site, start):
    tagged = service("tagged", Checks=[], Tags=["${NOMAD_TOKEN}", "${COPY}"])
    task = start("discreet", Identity=SHOWN, Env={"COPY": "${NOMAD_TOKEN}"}, Services=[tagged])
    assert task.environment["COPY"] == task.token()
    assert eventually(lambda: site.api.get("/v1/service/tagged"))[0]["Tags"] == ["${NOMAD_TOKEN}"] * 2
    for path in ("secrets/nomad_token", "private/identity_default.jwt"):
        assert (task.secrets.parent / path).stat().st_mode & 0o777 == 0o600
        assert (
            site.api.request("GET", f"/v1/client/fs/cat/{task.allocation_id}?path=main/{path}").status == 403
        )
    for store in (site.node.data / "node/muster.db", site.server.data / "server/muster.db"):
        stored = b"".join(each.read_bytes() for each in store.parent.glob("muster.db*"))
        assert task.allocation_id.encode() in stored
        assert task.token().rpartition(".")[2].encode() not in stored


def test_a_token_expires_and_its_renewal_is_signalled(site, start):
    note = "cat secrets/nomad_ticker.jwt >>local/seen; echo >>local/seen"
    script = f'trap "{note}" WINCH; while :; do sleep 900 & wait; kill $!; done'
    task = start(
        "signalled", script, Identities=[TICKER | {"ChangeMode": "signal", "ChangeSignal": "SIGWINCH"}]
    )
    first, seen = task.token("ticker"), task.secrets.parent / "local/seen"
    eventually(lambda: len({claims_of(each)["exp"] for each in seen.read_text().split()}) > 1)
    eventually(lambda: "expired" in task.request("/v1/services", first).text)
    assert inside(site.cluster, "signalled") == task


def test_a_renewal_restarts_a_task_that_asks_for_it(site, submit, tmp_path):
    (seen := tmp_path / "seen").touch()
    script = f'echo "$NOMAD_TOKEN_ticker" >>{seen}; exec sleep 900'
    submit(
        "restarted", script, Identities=[TICKER | {"Env": True, "ChangeMode": "restart", "TTL": 2 * SECOND}]
    )
    eventually(lambda: len(set(seen.read_text().split())) > 1)
    eventually(lambda: "Identity[ticker]: new token acquired" in events(site, "restarted"))


def test_a_rotation_changes_nothing_and_the_removal_of_the_key_renews(site, start):
    task = start("rotated", Identity=SHOWN, Identities=[TICKER])
    old = task.token()
    new_key = site.api.put("/v1/operator/keyring/rotate?now=true")["Key"]["KeyID"]
    eventually(lambda: key_of(task.token("ticker")) == new_key)
    wait_for_two_renewals(task)
    assert task.token() == old
    assert verified(site.server, old)["nomad_allocation_id"] == task.allocation_id
    assert task.request("/v1/services", old).status == 200

    site.api.delete(f"/v1/operator/keyring/key/{key_of(old)}?force=true")
    eventually(lambda: key_of(task.token()) == new_key)
    assert verified(site.node, task.token())["jti"] != claims_of(old)["jti"]
    with pytest.raises(jwt.PyJWKClientError):
        verified(site.server, old)
    eventually(lambda: task.request("/v1/services", old).status == 403)
    assert task.request("/v1/services", task.token()).status == 200
    assert inside(site.cluster, "rotated") == task


def test_no_outage_restarts_a_task_and_one_that_crashes_meanwhile_has_its_tokens(site, start):
    task = start("steady", Identity=SHOWN | {"ChangeMode": "restart"}, Identities=[TICKER])
    token = task.token()
    new_token(site.api, "")  # Which has the server look at every answer again.
    for agent in (site.server, site.node):
        agent.kill()
        agent.start()
        wait_for_two_renewals(task)
    assert (inside(site.cluster, "steady"), task.token()) == (task, token)

    site.server.kill()
    try:
        site.node.kill()
        site.node.spawn()
        eventually(lambda: task.request("/v1/agent/self", "").status == 401)
        last_tick = task.token("ticker")
        (task.secrets / "nomad_token").unlink()
        os.kill(task.pid, 9)
        again = inside(site.cluster, "steady", other_than=task)
        assert (again.environment["NOMAD_TOKEN"], again.token(), again.token("ticker")) == (
            token,
            token,
            last_tick,
        )
    finally:
        site.server.start()
    wait_for_two_renewals(again)
    assert inside(site.cluster, "steady") == again


def test_a_task_waits_for_a_server_that_can_sign_and_says_why(site, start, submit):
    root_key = site.server.data / "root.key"
    right = root_key.read_text()

    def restart_with(content):
        site.server.stop()
        root_key.write_text(content)
        site.server.start()

    eventually(lambda: site.api.get("/.well-known/jwks.json")["keys"])
    restart_with("A" * 43 + "=\n")
    try:
        submit("patient", Identity=SHOWN)
        start("indifferent")
        eventually(lambda: "has no token yet: wrong root key" in events(site, "patient")[-1])
        assert not site.cluster.tasks("patient")
    finally:
        restart_with(right)
    assert verified(site.server, inside(site.cluster, "patient").token())


def test_any_server_gives_the_public_keys_even_without_a_leader(tmp_path):
    (root_key := tmp_path / "root.key").write_text("A" * 43 + "=\n")
    with three_servers(tmp_path, root_key_file=str(root_key)) as servers:
        last = servers.followers()[0]
        keys = eventually(lambda: last.api.get("/.well-known/jwks.json")["keys"])
        for server in servers.all:
            if server is not last:
                server.kill()
        assert last.api.get("/.well-known/jwks.json")["keys"] == keys
