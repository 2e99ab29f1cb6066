"""Three servers on real etcd tell the truth about each other, to Muster's, Nomad's and Consul's commands."""

import json
import signal
from functools import partial

from muster.rpc.versions import PROTOCOL_VERSION
from tests.harness.dns import dig
from tests.harness.network import private_network
from tests.harness.programs import MUSTER, require, require_nomad
from tests.harness.servers import PATIENCE_SECONDS, rpc_address, three_servers
from tests.harness.waiting import eventually


def soon(check):
    """A lease can lapse at any moment on a stalled machine, so every check may have to be repeated."""
    return eventually(lambda: check() or True, PATIENCE_SECONDS, 0.2)


def columns(done, *headings):
    """Those that come before any heading with a space in it."""
    titles, *rows = (line.split() for line in done.stdout.splitlines() if line.strip())
    return [tuple(row[titles.index(each)] for each in headings) for row in rows]


def assert_agree(servers, agents, alive, failed=()):
    leader = servers.leader()
    statuses = {each.name: "alive" for each in alive} | {each.name: "failed" for each in failed}
    addresses = sorted(map(rpc_address, alive))
    for agent in agents:
        for api, stats, role in ((agent.api, "stats", "nomad"), (agent.consul, "Stats", "consul")):
            assert api.get("/v1/status/leader") == rpc_address(leader)
            assert sorted(api.get("/v1/status/peers")) == addresses
            voters = api.get("/v1/operator/raft/configuration")["Servers"]
            assert [each["Address"] for each in voters if each["Leader"]] == [rpc_address(leader)]
            own = api.get("/v1/agent/self")[stats].get(role, {})
            assert (own.get("leader") == "true") == (agent is leader)
        members = agent.api.get("/v1/agent/members")["Members"]
        assert {each["Name"].removesuffix(".global"): each["Status"] for each in members} == statuses
        members = agent.consul.get("/v1/agent/members?wan=1")
        assert {each["Name"]: {1: "alive", 4: "failed"}[each["Status"]] for each in members} == statuses
        assert set(addresses) <= set(agent.api.get("/v1/agent/servers"))
        assert agent.api.request("GET", "/v1/agent/health").status == 200
        for name in ("consul", "nomad"):
            entries = agent.consul.get(f"/v1/health/service/{name}")
            health = {each["Node"]["Node"]: each["Checks"][0]["Status"] == "passing" for each in entries}
            assert health == {name: status == "alive" for name, status in statuses.items()}
        records = dig(agent.config["ports"]["dns"], "consul.service.consul SRV").data
        assert sorted(f"127.0.0.1:{each.split()[2]}" for each in records) == addresses


def assert_commands_show(servers, agent, failed):
    leader = servers.leader()
    statuses = {each: "failed" if each is failed else "alive" for each in servers.all}
    for program in (MUSTER, require_nomad()):
        done = agent.cli("server", "members", program=program)
        assert done.returncode == 0, done.stderr
        assert columns(done, "Name", "Status", "Leader") == [
            (f"{each.name}.global", status, str(each is leader).lower()) for each, status in statuses.items()
        ]
        listed = json.loads(agent.cli("server", "members", "-json", program=program).stdout)
        assert [each["Name"] for each in listed if each["Tags"]["Leader"] == "true"] == [
            f"{leader.name}.global"
        ]
    shown = columns(agent.cli("members", program=require("consul")), "Node", "Status", "Type")
    assert sorted(shown) == [
        ("node", "alive", "client"),
        *((each.name, statuses[each], "server") for each in statuses),
    ]
    for program in (require_nomad(), require("consul")):
        shown = columns(agent.cli("operator", "raft", "list-peers", program=program), "Address", "State")
        assert dict(shown) == {
            rpc_address(each): "leader" if each is leader else "follower"
            for each in statuses
            if each is not failed
        }


def assert_knows_of_no_leader(server, alive):
    assert server.api.get("/v1/status/leader?stale") == server.consul.get("/v1/status/leader") == ""
    assert server.api.request("GET", "/v1/agent/health").status == 503
    done = server.cli("server", "members", "-verbose")
    assert (done.returncode, "has no leader" in done.stderr, "out of date" in done.stderr) == (1, True, True)
    assert columns(done, "Name", "Leader") == [(f"{each.name}.global", "false") for each in alive]
    port = server.config["ports"]["rpc"]
    assert f"port={port},product=Muster,protocol={PROTOCOL_VERSION},region=global" in done.stdout


def test_servers_fail_return_and_leave(tmp_path):
    require_nomad(), require("consul"), require("dig")
    with private_network(), three_servers(tmp_path) as servers:
        everyone = [*servers.all, node := servers.start_node()]
        soon(lambda: assert_agree(servers, everyone, servers.all))

        def refuses(name, status):
            assert node.api.request("PUT", f"/v1/agent/force-leave?node={name}").status == status

        for name, status in (("server1.global", 409), ("server1", 409), ("node", 404), ("", 400)):
            soon(partial(refuses, name, status))

        lost = servers.leader()
        lost.stop(signal.SIGKILL)
        rest = [each for each in servers.all if each is not lost]
        soon(lambda: assert_agree(servers, [*rest, node], rest, [lost]))
        soon(lambda: assert_commands_show(servers, node, lost))
        servers.start()
        soon(lambda: assert_agree(servers, everyone, servers.all))

        # It keeps its connection to the leader, so it does not report again when it wakes.
        lost = servers.followers()[0]
        rest = [each for each in servers.all if each is not lost]
        with lost.frozen():
            leave = ("server", "force-leave", f"{lost.name}.global")
            soon(lambda: assert_agree(servers, [*rest, node], rest, [lost]))
            eventually(lambda: node.cli(*leave).returncode == 0 or "no server" in node.cli(*leave).stderr)
            soon(lambda: assert_agree(servers, [*rest, node], rest))
        soon(lambda: assert_agree(servers, everyone, servers.all))

        servers.etcd.kill()
        for server in servers.all:
            soon(partial(assert_knows_of_no_leader, server, servers.all))
        servers.etcd.start()
        soon(lambda: assert_agree(servers, everyone, servers.all))
