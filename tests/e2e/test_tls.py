"""Real agents that turn TLS on, take new certificates, and keep an audit log."""

import json
import signal
import socket
import ssl
import subprocess
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from tests.harness.acl import new_token, start_closed
from tests.harness.api import Api
from tests.harness.certificates import Authority, client_context
from tests.harness.dns import dig
from tests.harness.jobs import group, job, shell_task
from tests.harness.waiting import eventually

pytestmark = pytest.mark.lengthy

SLEEPER = job(group(shell_task("main", "exec sleep 600")), name="sleeper")


def test_a_running_cluster_turns_tls_on_one_agent_at_a_time(cluster):
    server = cluster.start_server(heartbeat_grace="10m")
    node = cluster.start_node(server)
    server.run(SLEEPER)
    tasks = eventually(cluster.tasks)
    (before,) = eventually(
        lambda: [each for each in server.api.get("/v1/allocations") if each["ClientStatus"] == "running"]
    )

    # The node goes first, which needs the way back to plain text as well.
    for agent, is_upgrading in ((node, True), (server, True), (server, False), (node, False)):
        agent.stop()
        agent.use_tls(rpc_upgrade_mode=is_upgrading).start()
        eventually(lambda: node.api.get("/v1/nodes")[0]["Status"] == "ready")  # Over its connection.
        assert cluster.tasks() == tasks

    (after,) = server.api.get("/v1/allocations")
    assert (after["ID"], after["ClientStatus"]) == (before["ID"], "running")
    late = cluster.add("late", client={"servers": node.config["client"]["servers"]}).start()
    eventually(lambda: "takes only TLS, and this agent has tls.rpc off" in late.log.read_text())
    eventually(lambda: "does not use TLS, and this agent has tls.rpc on" in server.log.read_text())
    assert len(server.api.get("/v1/nodes")) == 1


def test_a_reload_changes_the_authority_for_new_connections_and_drops_none(cluster, tmp_path):
    server = cluster.use_tls(verify_https_client=True).start_server(heartbeat_grace="10m")
    node = cluster.start_node(server)
    old, good = server.api, dict(server.config["tls"])

    def hang_up(agent, logged):
        count = agent.log.read_text().count(logged)
        agent.command()
        agent.process.send_signal(signal.SIGHUP)
        eventually(lambda: agent.log.read_text().count(logged) > count)

    server.config["tls"] = good | {"key_file": node.config["tls"]["key_file"]}
    hang_up(server, "node-key.pem is not the key of")
    server.config["tls"] = good | {"rpc": False}
    server.command()
    refusal = server.consul.request("PUT", "/v1/agent/reload")
    assert (refusal.status, "tls.rpc has changed, which takes a restart" in refusal.text) == (400, True)

    (tmp_path / "next").mkdir()
    authority = Authority(tmp_path / "next", "next")
    with closing(old.connect()) as kept:
        kept.request("GET", "/v1/nodes")
        kept.getresponse().read()
        hang_up(server.use_tls(authority, verify_https_client=True), "Reloaded the")
        kept.request("GET", "/v1/nodes")
        assert kept.getresponse().status == 200
    with pytest.raises(ssl.SSLCertVerificationError):
        old.get("/v1/nodes")
    with pytest.raises(OSError):  # An alert or a reset, whichever comes first.
        replace(old, tls=client_context(authority.file, good["cert_file"], good["key_file"])).get("/v1/nodes")
    eventually(lambda: "its certificate is refused" in server.log.read_text())
    assert node.api.get("/v1/nodes")  # With its old certificate it could not have connected anew.

    hang_up(node.use_tls(authority), "Reloaded the")
    server.stop()
    server.start()
    eventually(lambda: node.api.get("/v1/nodes"))

    plain = Api(server.api.port).request("GET", "/v1/nodes")
    assert (plain.status, "HTTP request to an HTTPS server" in plain.text) == (400, True)


def test_an_agent_with_an_expired_certificate_does_not_start(cluster):
    agent = cluster.add("server", server={}).use_tls()
    cluster.authority.issue("server", names=["server.global.nomad"], days=(-2, -1))
    result = subprocess.run(
        agent.command(), env=agent.environment, capture_output=True, text=True, timeout=60
    )
    assert result.returncode == 1
    assert f"Error: tls.cert_file: {agent.config['tls']['cert_file']} expired on" in result.stderr


def test_a_reload_takes_a_new_dns_token(cluster):
    agent = start_closed(cluster, client=None)
    agent.consul.put("/v1/agent/service/register", {"Name": "db", "Port": 1, "Address": "192.0.2.1"})
    token = new_token(agent.api, 'service "db" { policy = "read" }\nnode_prefix "" { policy = "read" }')
    assert dig(agent.config["ports"]["dns"], "db.service.consul").data == []
    (file := cluster.folder / "dns-token").write_text(token["SecretID"])
    agent.config["acl"] = {**agent.config["acl"], "tokens": {"dns_file": str(file)}}
    agent.command()
    agent.consul.put("/v1/agent/reload")
    eventually(lambda: dig(agent.config["ports"]["dns"], "db.service.consul").data == ["192.0.2.1"])


def test_every_write_is_on_record_and_no_secret_is(cluster):
    cluster.environment["NOMAD_CLIENT_INTRO_TOKEN"] = "meant-for-the-agent"
    agent = start_closed(cluster)
    file = Path(agent.data, "audit", "audit.log")
    weak = new_token(agent.api, 'namespace "default" { policy = "read" }')
    assert agent.api.with_token(weak["SecretID"]).request("POST", "/v1/jobs", {"Job": SLEEPER}).status == 403
    agent.api.request("DELETE", f"/v1/acl/token/{weak['SecretID']}?token={agent.token}")
    agent.consul.put("/v1/kv/a", b"kept")
    agent.run(SLEEPER)

    lines = [json.loads(line) for line in file.read_text().splitlines()][-8:]
    manager = agent.api.get("/v1/acl/token/self")["AccessorID"]
    assert [(each["accessor"], each["method"], each["path"]) for each in lines[::2]] == [
        (weak["AccessorID"], "POST", "/v1/jobs"),
        (manager, "DELETE", "/v1/acl/token/<secret>"),
        (manager, "PUT", "/v1/kv/a"),
        (manager, "POST", "/v1/jobs"),
    ]
    assert [each["id"] for each in lines[::2]] == [each["id"] for each in lines[1::2]]
    assert [each["status"] == 200 for each in lines[1::2]] == [False, False, True, True]
    assert {each["client"] for each in lines} == {"127.0.0.1"}
    assert agent.token not in file.read_text() and weak["SecretID"] not in file.read_text()
    (task,) = eventually(cluster.tasks)
    assert b"meant-for-the-agent" not in Path(f"/proc/{task.pid}/environ").read_bytes()

    file.unlink()
    file.mkdir()
    assert "audit log cannot be written" in agent.consul.request("PUT", "/v1/kv/a", b"lost").text
    assert agent.api.request("DELETE", "/v1/job/sleeper").status == 503
    assert agent.consul.request("GET", "/v1/kv/a?raw").text == "kept"
    file.rmdir()
    assert agent.consul.put("/v1/kv/a", b"new") is True


def test_only_a_manager_is_asked_for_a_large_snapshot(cluster):
    agent = start_closed(cluster, client=None)
    weak = new_token(agent.api, 'operator { policy = "write" }')["SecretID"]
    for token, status in (("", b"403"), ("wrong", b"403"), (weak, b"403"), (agent.token, b"100")):
        with socket.create_connection(("127.0.0.1", agent.api.port), timeout=60) as stream:
            stream.sendall(
                f"PUT /v1/operator/snapshot HTTP/1.1\r\nHost: localhost\r\nX-Nomad-Token: {token}\r\n"
                f"Content-Length: {100 << 20}\r\nExpect: 100-continue\r\n\r\n".encode()
            )
            assert stream.makefile("rb").readline().split()[1] == status
