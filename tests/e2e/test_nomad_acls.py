"""What one request for each route cannot show: kept answers, streams, and a node that is on its own."""

import json
from contextlib import closing

import pytest

from tests.e2e.permissions.nomad_scene import sleeper
from tests.e2e.permissions.row import NO_SUCH_ID, rules_for
from tests.harness.acl import new_token, start_closed, start_closed_node
from tests.harness.console import Exec
from tests.harness.events import read_events
from tests.harness.waiting import eventually

pytestmark = pytest.mark.lengthy

_READER = "namespace:read namespace:read-logs consul.service:read consul.node:read"
_FILTERED = "X-Nomad-Results-Filtered-By-ACLs"
_REPEATED = [
    ("api", "/v1/service/shop-api?namespace=shop", "shop-api"),
    ("api", "/v1/services?namespace=shop", "shop-api"),
    ("api", "/v1/services?namespace=*", "shop-api"),
    ("consul", "/v1/health/service/shop-cache?", "shop-cache"),
    ("consul", "/v1/catalog/service/shop-cache?", "shop-cache"),
    ("consul", "/v1/catalog/services?", "shop-cache"),
    ("consul", "/v1/kv/?recurse", "shop/key"),
]


@pytest.fixture
def site(cluster):
    server = start_closed(cluster, "server", client=None)
    node = start_closed_node(cluster, server, "shop-node")
    for name in ("shop", "hidden"):
        server.api.post("/v1/namespace", {"Name": name})
        server.run(sleeper(f"{name}-web", name, services=[f"{name}-api"]))
        node.consul.put("/v1/agent/service/register", {"Name": f"{name}-cache"})
        server.consul.put(f"/v1/kv/{name}/key", b"value")
    for name in ("shop", "hidden"):
        eventually(lambda name=name: server.api.get(f"/v1/service/{name}-api?namespace={name}"))
        eventually(lambda name=name: server.consul.get(f"/v1/health/service/{name}-cache"))
    return server, node


def _token(server, grant, name="shop"):
    return new_token(server.api, rules_for(grant, name))


def _allocation(server):
    return server.api.get("/v1/job/shop-web/allocations?namespace=shop")[0]["ID"]


def _read(connection, path, secret):
    connection.request("GET", path, headers={"X-Nomad-Token": secret} if secret else {})
    response = connection.getresponse()
    return response.status, response.read().decode()


def _take_turns(agent, query, secrets):
    """On one connection, where the very same request gets its answer replayed."""
    for port, path, shown in _REPEATED:
        with closing(getattr(agent, port).connect()) as connection:
            for holder in 2 * ["management", "shop", "shop", "hidden", "none", "shop", "wrong", "hidden"]:
                if holder not in secrets:
                    continue
                status, text = _read(connection, path + query, secrets[holder])
                case = (agent.name, path, holder, status, text)
                assert (shown in text) == (holder in ("management", "shop")), case
                assert "hidden" not in text or holder in ("management", "hidden"), case
                assert holder != "wrong" or status >= 403, case


def test_kept_answers_never_cross_tokens_and_a_node_judges_alone(site):
    server, node = site
    tokens = {name: _token(server, f"{_READER} consul.key:read", name) for name in ("shop", "hidden")}
    secrets = {name: each["SecretID"] for name, each in tokens.items()}
    secrets |= {"management": server.token, "none": "", "wrong": NO_SUCH_ID}
    for agent in (server, node):
        for query in ("", "&stale"):
            _take_turns(agent, query, secrets)

    ended, (_, path, shown) = _token(server, _READER), _REPEATED[0]
    with closing(server.api.connect()) as connection:
        assert [shown in _read(connection, path, ended["SecretID"])[1] for _ in range(3)] == [True] * 3
        assert shown in node.api.with_token(ended["SecretID"]).request("GET", f"{path}&stale").text
        server.api.delete(f"/v1/acl/token/{ended['AccessorID']}")
        assert _read(connection, path, ended["SecretID"])[0] == 403
    eventually(
        lambda: (
            node.api.with_token(ended["SecretID"]).request("GET", "/v1/agent/self").text.endswith("not found")
        )
    )

    logs = f"/v1/client/fs/logs/{_allocation(server)}?task=main&type=stdout&plain=true"
    eventually(lambda: node.api.request("GET", logs).text)
    server.kill()
    eventually(lambda: "X-Muster-Stale" in node.api.request("GET", f"{path}&stale").headers)
    assert node.api.with_token(ended["SecretID"]).request("GET", f"{path}&stale").status >= 403
    del secrets["wrong"]  # Nothing is kept for it, and Consul's port would wait for a server each time.
    _take_turns(node, "&stale", secrets)
    assert node.api.with_token(secrets["shop"]).request("GET", logs).text == "shop-web-says\n"
    assert node.api.with_token(secrets["hidden"]).request("GET", logs).status == 403


def test_streams_headers_and_handshakes(site):
    server, node = site
    rules = 'namespace "*" { policy = "read" }\nnamespace "hidden" { policy = "deny" }'
    reader = node.api.with_token(new_token(server.api, rules)["SecretID"])
    topics = "&".join(
        f"topic={each}" for each in ("Job", "Allocation", "Evaluation", "Deployment", "Service")
    )
    with read_events(reader, f"namespace=*&index=1&{topics}") as stream:  # From the state, then as they come.
        for name in ("hidden", "shop"):
            server.run(sleeper(f"{name}-late", name, count=0))
        stream.until(Key="shop-late")
    shown = [each for each in stream.events if each["Topic"] != "Stream"]
    assert {each["Namespace"] for each in shown} == {"shop", "default"}  # The outside services are there.
    assert len({each["Topic"] for each in shown}) == 5

    # The header says that something is left out, and not whether that begins with a given prefix.
    for prefix in ("hidden-w", "nothing"):
        reply = reader.request("GET", f"/v1/jobs?namespace=*&prefix={prefix}")
        assert (reply.json, reply.headers[_FILTERED]) == ([], "true")
    assert _FILTERED not in reader.request("GET", "/v1/jobs?namespace=shop").headers
    assert _FILTERED not in node.api.request("GET", "/v1/jobs?namespace=*").headers
    assert (
        reader.request("GET", "/v1/jobs?namespace=*&per_page=1").headers["X-Nomad-NextToken"]
        == "shop.shop-web"
    )

    grant, allocation_id = "namespace:alloc-exec namespace:alloc-node-exec", _allocation(server)
    right, other = (_token(server, grant, name)["SecretID"] for name in ("shop", "hidden"))
    for agent in (server, node):
        assert _shake_hands(agent, allocation_id, {"version": 1, "auth_token": right}) == (0, "ran\n")
        for secret in (other, NO_SUCH_ID, ""):
            code, text = _shake_hands(agent, allocation_id, {"version": 1, "auth_token": secret})
            assert code is None and text.startswith("Permission denied")
        code, text = _shake_hands(agent, allocation_id, {"version": 2, "auth_token": right})
        assert code is None and text.startswith("the first message must be")

        described = json.dumps(about := agent.api.get("/v1/agent/self"))
        assert about["config"]["ACL"] == {"Enabled": True}
        assert node.config["acl"]["tokens"]["join"] not in described and server.token not in described


def _shake_hands(agent, allocation_id, message):
    with Exec(agent.api, allocation_id, "/bin/echo", "ran", ws_handshake="true") as session:
        session.send(message)
        return session.finish(), session.stdout.decode() or session.closed[1]
