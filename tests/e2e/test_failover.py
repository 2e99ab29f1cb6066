"""Several servers on real etcd. Leadership may move at any moment, so nothing here counts on who has it."""

import http.client
import itertools
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial

import pytest

from tests.harness import jobs
from tests.harness.catalog import serving, settle
from tests.harness.console import Exec
from tests.harness.dns import dig
from tests.harness.etcd import real_etcd
from tests.harness.events import read_events
from tests.harness.failover import Watcher, Writer, at_work
from tests.harness.servers import PATIENCE_SECONDS, insist, rpc_address, three_servers
from tests.harness.waiting import eventually

pytestmark = pytest.mark.lengthy

# A stalled machine must not pass for a lost node or a dead instance. `make chaos` runs with the defaults.
PATIENT = {"min_heartbeat_ttl": "10m"}
JOB = jobs.web_job(Count=2, Services=[jobs.service(Checks=[])])


def patiently(probe):
    return eventually(probe, PATIENCE_SECONDS, 0.05)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with three_servers(tmp_path_factory.mktemp("servers"), **PATIENT) as servers:
        servers.node = servers.start_node(knows=servers.all[:1])
        servers.insist("POST", "/v1/jobs", {"Job": JOB})
        servers.tasks = patiently(lambda: settle(servers.cluster, servers.node, 2))
        yield servers


@pytest.fixture
def servers(shared):
    """Whole before each test. After it, the node is in touch and runs the very same processes."""
    shared.etcd.start()
    yield shared.start()
    insist(shared.node.api, "POST", "/v1/jobs", {"Job": JOB})
    assert patiently(lambda: settle(shared.cluster, shared.node, 2)) == shared.tasks


def connection_to(api):
    return closing(http.client.HTTPConnection(api.host, api.port, timeout=PATIENCE_SECONDS))


def value_of(agent, key, query=""):
    return insist(agent.consul, "GET", f"/v1/kv/{key}?raw&{query}").text


def lose_leader_under_writes(servers, lose):
    """`lose` is given the leader, and a function that returns once writes go on without it."""
    agents = servers.cluster.agents
    writers = {agent: Writer(agent) for agent in agents}
    watchers = [Watcher(agent, query=query) for agent in agents for query in ("", "stale")]

    def wait_for_writes(without=None):
        moment = time.monotonic()
        for agent in set(agents) - {without}:
            writers[agent].first_sent_after(moment)

    for agent in agents:
        patiently(lambda agent=agent: len(agent.api.get("/v1/service/web?stale")) == 2)
    with at_work(*writers.values(), *watchers):
        wait_for_writes()
        for watcher in watchers:
            watcher.wait_for_another_answer()
        leader = servers.leader()
        lose(leader, lambda: wait_for_writes(without=leader))
        wait_for_writes()
        for watcher in watchers:
            watcher.wait_for_another_answer()

    assert [writer.lost(servers.node) for writer in writers.values()] == [set()] * len(writers)
    for watcher in watchers:
        assert {len(instances) for _, instances in watcher.answers} == {2}
        assert not watcher.disturbed
        assert watcher.indexes == sorted(watcher.indexes)


def test_a_killed_leader_loses_no_write_and_disturbs_nothing(servers):
    def kill(leader, wait_for_writes):
        leader.kill()
        wait_for_writes()
        leader.start()

    lose_leader_under_writes(servers, kill)


def test_a_frozen_leader_wakes_to_neither_write_nor_read_its_old_state(servers):
    insist(servers.node.consul, "PUT", "/v1/kv/colour", b"old")
    old_index = insist(servers.node.consul, "GET", "/v1/kv/colour").json[0]["ModifyIndex"]
    replies = {}

    def freeze(leader, wait_for_writes):
        requests = {
            "read": (leader.consul, "GET", "/v1/kv/colour?raw", None),
            "swap": (leader.consul, "PUT", f"/v1/kv/colour?cas={old_index}", b"from the past"),
            "list": (leader.api, "GET", "/v1/namespaces", None),
        }
        with ExitStack() as stack:
            connections = {}
            for name, (api, _, path, _) in requests.items():
                # It has accepted each connection and given each answer, so nothing delays it when it wakes.
                connection = connections[name] = stack.enter_context(connection_to(api))
                connection.request("GET", path)
                connection.getresponse().read()
            with leader.frozen():
                wait_for_writes()
                insist(servers.node.consul, "PUT", "/v1/kv/colour", b"new")
                insist(servers.node.api, "POST", "/v1/namespace/newer", {"Name": "newer"})
                for name, (_, method, path, body) in requests.items():
                    connections[name].request(method, path, body)
            for name, connection in connections.items():
                response = connection.getresponse()
                replies[name] = (response.status, response.read().decode().strip())

    lose_leader_under_writes(servers, freeze)

    assert replies["read"] == (200, "new") or replies["read"][0] >= 500
    assert replies["swap"] == (200, "false") or replies["swap"][0] >= 500
    assert '"newer"' in replies["list"][1] or replies["list"][0] >= 500
    for server in servers.all:
        assert value_of(server, "colour") == "new"
        patiently(lambda server=server: value_of(server, "colour", "stale") == "new")


def test_every_server_takes_writes_and_answers_blocking_queries(servers):
    def wakes_for_a_write(writer, reader):
        """A change of leader may end a blocking query early."""
        path = f"/v1/kv/turn/{time.monotonic_ns()}"
        insist(writer.consul, "PUT", path, b"first")
        index = insist(reader.consul, "GET", path).headers["X-Consul-Index"]
        with connection_to(reader.consul) as parked:
            parked.request("GET", f"{path}?raw&index={index}&wait=10m")
            assert value_of(reader, path.removeprefix("/v1/kv/")) == "first"
            insist(writer.consul, "PUT", path, b"second")
            return parked.getresponse().read() == b"second"

    for writer, reader in itertools.permutations(servers.all, 2):
        patiently(partial(wakes_for_a_write, writer, reader))


def test_every_server_gives_logs_exec_and_events(servers):
    allocation = servers.tasks[0].allocation_id

    def runs_a_command(server):
        with Exec(server.api, allocation, "sh", "-c", "cat; exit 7", task="web") as session:
            session.write(server.name.encode())
            session.close_input()
            return session.finish() == 7 and session.stdout == server.name.encode()

    def streams_a_change(server):
        name = f"job-{time.monotonic_ns()}"
        with read_events(server.api, "topic=Job") as stream:
            insist(servers.node.api, "POST", "/v1/jobs", {"Job": jobs.web_job(name, Count=0)})
            return stream.until(Key=name)

    for server in servers.all:
        logs = f"/v1/client/fs/logs/{allocation}?task=web&type=stdout&plain=true"
        patiently(lambda server=server, logs=logs: server.api.request("GET", logs).text == "listening\n")
        patiently(partial(runs_a_command, server))
        patiently(partial(streams_a_change, server))


def test_a_session_is_the_same_on_every_server(servers):
    for server in servers.all:
        session = insist(server.consul, "PUT", "/v1/session/create", {"TTL": "1h", "Checks": []}).json["ID"]
        lock = f"/v1/kv/lock/{session}"
        for other in servers.all:
            assert insist(other.consul, "PUT", f"{lock}?acquire={session}").json is True
            assert insist(other.consul, "PUT", f"/v1/session/renew/{session}").json[0]["Node"] == server.name
        insist(server.consul, "PUT", f"/v1/session/destroy/{session}")
        assert not insist(servers.node.consul, "GET", lock).json[0].get("Session")


def test_a_node_that_was_given_one_server_remembers_the_others_across_its_restart(servers):
    node, given = servers.node, servers.all[0]
    assert node.config["client"]["servers"] == [rpc_address(given)]
    patiently(lambda: set(node.api.get("/v1/agent/servers")) == set(map(rpc_address, servers.all)))
    given.kill()
    insist(node.consul, "PUT", "/v1/kv/without", b"before the restart")
    node.stop()
    assert value_of(node.start(), "without") == "before the restart"


def test_without_etcd_tasks_stale_reads_and_dns_go_on_and_writes_are_refused(servers):
    ports = sorted(port for task in servers.tasks for port in task.ports)

    def lists_the_tasks(agent):
        assert sorted(each["Port"] for each in agent.api.get("/v1/service/web?stale")) == ports
        assert (
            sorted(each["Service"]["Port"] for each in agent.consul.get("/v1/health/service/web?stale"))
            == ports
        )
        records = dig(agent.config["ports"]["dns"], "web.service.consul SRV").data
        assert sorted(int(record.split()[2]) for record in records) == ports
        return True

    for agent in servers.cluster.agents:
        patiently(partial(lists_the_tasks, agent))
    servers.etcd.kill()

    def refusal(server):
        reply = server.api.request("POST", "/v1/namespace/refused", {"Name": "refused"})
        assert reply.status == 503, reply.text
        return "etcd" in reply.text

    with ThreadPoolExecutor(len(servers.all)) as pool:
        list(pool.map(lambda server: patiently(lambda: refusal(server)), servers.all))
    for agent in servers.cluster.agents:
        patiently(partial(lists_the_tasks, agent))
    assert set(serving(servers.cluster)) == set(servers.tasks)

    servers.etcd.start()
    for agent in servers.cluster.agents:
        insist(agent.consul, "PUT", "/v1/kv/after", agent.name.encode())


def test_an_agent_with_both_roles_starts_and_keeps_its_tasks_without_etcd(cluster, tmp_path):
    with real_etcd(tmp_path) as etcd:
        agent = cluster.add("agent", server={"etcd": etcd.config(), **PATIENT}, client={}).start()
        insist(agent.api, "POST", "/v1/jobs", {"Job": JOB})
        kept, crashed = patiently(lambda: settle(cluster, agent, 2))
        etcd.kill()
        agent.kill()
        agent.start()

        os.kill(crashed.pid, signal.SIGKILL)  # That it comes back shows that the node is at work.
        after = patiently(lambda: len(found := set(serving(cluster)) - {crashed}) == 2 and found)
        assert kept in after
        reply = agent.api.request("GET", "/v1/service/web?stale")
        assert reply.status == 503 and "etcd" in reply.text  # An empty list would be a lie.

        etcd.start()
        insist(agent.api, "POST", "/v1/jobs", {"Job": JOB})
        assert set(patiently(lambda: settle(cluster, agent, 2))) == after
