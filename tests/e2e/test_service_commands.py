"""`muster service register` and `deregister`."""

from tests.harness.waiting import eventually

DEFINITIONS = """\ufeff
service {
  name = "café"
  port = 80
  meta { Key = "v" }
  weights { passing = 3 }
  check { ttl = "1h", status = "passing" }
  check { id = "port", tcp = "127.0.0.1:%d", interval = "1s" }
}
check { name = "disk", ttl = "1h", status = "warning" }
""".replace("\n", "\r\n")


def test_flags_and_removal_from_another_agent(cluster):
    server = cluster.start_server()
    first, second = cluster.start_node(server, "first"), cluster.start_node(server, "second")
    flags = (
        "-name=db -address=192.0.2.5 -port=5432 -tag=a -tag=b -meta=k=v -tagged-address=wan=[2001:db8::1]:7"
    )
    for agent in (first, second):
        assert agent.cli("service", "register", *flags.split()).stdout == "Registered service: db\n"
    row = server.consul.get("/v1/catalog/service/db")[0]
    assert (row["ServiceTags"], row["ServiceMeta"], row["ServicePort"]) == (["a", "b"], {"k": "v"}, 5432)
    assert row["ServiceTaggedAddresses"]["wan"] == {"Address": "2001:db8::1", "Port": 7}
    assert server.cli("service", "info", "db").stdout.count("192.0.2.5:5432") == 2

    assert "first, second" in server.cli("service", "deregister", "-id=db").stderr
    assert "has no service" in server.cli("service", "deregister", "-id=db", "-node=server").stderr
    assert server.cli("service", "deregister", "-id=db", "-node=first").returncode == 0
    assert [each["Node"] for each in server.consul.get("/v1/catalog/service/db")] == ["second"]
    assert server.cli("service", "deregister", "-id=db").returncode == 0
    eventually(lambda: "db" not in second.consul.get("/v1/agent/services"))
    assert 'Unknown service "db"' in server.cli("service", "deregister", "-id=db").stderr


def test_files(agent, tmp_path):
    good, bad = tmp_path / "good.hcl", tmp_path / "bad.json"
    good.write_bytes((DEFINITIONS % agent.api.port).encode())
    bad.write_text('{"service": {"name": "x", "prot": 1}}')

    refused = agent.cli("service", "register", good, bad)
    assert "bad.json:1:" in refused.stderr
    assert 'Did you mean "Port"' in refused.stderr
    assert agent.consul.get("/v1/agent/checks") == {}

    assert (
        agent.cli("service", "register", good).stdout == "Registered service: café\nRegistered check: disk\n"
    )
    wanted = {"service:café:1": "passing", "port": "passing", "disk": "warning"}
    eventually(
        lambda: {key: each["Status"] for key, each in agent.consul.get("/v1/agent/checks").items()} == wanted
    )
    service = agent.consul.get("/v1/agent/services")["café"]
    assert (service["Meta"], service["Weights"]["Passing"]) == ({"Key": "v"}, 3)

    assert agent.cli("service", "deregister", good).returncode == 0
    assert agent.consul.get("/v1/agent/checks") == {}
    for arguments in (
        ["register"],
        ["register", "-name=x", good],
        ["deregister"],
        ["deregister", "-node=x", good],
    ):
        assert agent.cli("service", *arguments).stderr.startswith("Error: give")
