"""`service history` and `service watch`, on real agents and real tasks."""

import json
import re
import subprocess
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress

import pytest

from muster.history.limits import LIMITS
from tests.harness import jobs
from tests.harness.muster import Cluster
from tests.harness.processes import frozen
from tests.harness.programs import MUSTER, clean_environment
from tests.harness.servers import insist, three_servers
from tests.harness.waiting import eventually


@pytest.fixture(scope="module")
def agent(tmp_path_factory):
    with closing(Cluster(tmp_path_factory.mktemp("history"))) as cluster:
        agent = cluster.start_agent()
        yield agent
    assert "Traceback" not in agent.log.read_text()


def history(agent, name, query=""):
    return insist(agent.api, "GET", f"/v1/muster/history/{name}?{query}").json


def last_change(agent, name, state):
    return eventually(lambda: [each for each in history(agent, name)["Changes"][-1:] if each["To"] == state])[
        0
    ]


def register(agent, name, port, status="passing", output=""):
    check = {"CheckID": name, "Name": "alive", "ServiceID": name, "Status": status, "Output": output}
    entry = {
        "Node": "far",
        "Address": "192.0.2.9",
        "Service": {"Service": name, "Port": port},
        "Check": check,
    }
    insist(agent.consul, "PUT", "/v1/catalog/register", entry)


@contextmanager
def watching(agent, name):
    """Yields the process, and functions that give its changes and its remarks so far."""
    output, remarks = agent.log.with_suffix(f".{name}.out"), agent.log.with_suffix(f".{name}.err")
    with output.open("w") as out, remarks.open("w") as err:
        command = [MUSTER, "service", "watch", "-json", "-since=1h", name]
        process = subprocess.Popen(
            command, env=clean_environment(NOMAD_ADDR=agent.api.url), stdout=out, stderr=err
        )
    try:
        yield process, lambda: list(map(json.loads, output.read_text().split("\n")[:-1])), remarks.read_text
    finally:
        process.kill()
        process.wait()


@pytest.mark.parametrize("provider", ["nomad", "consul"])
def test_it_says_why_a_task_went_and_what_was_listed_before_also_after_its_job(agent, provider):
    name = f"web-{provider}"
    services = [jobs.service(name, Provider=provider)]
    policies = {
        "RestartPolicy": jobs.restart_policy(Attempts=0),
        "ReschedulePolicy": {"Attempts": 0, "Unlimited": False},
    }
    agent.run(jobs.web_job(name, Services=services, **policies))
    ready = last_change(agent, name, "ready")
    with suppress(OSError):
        urllib.request.urlopen(f"http://127.0.0.1:{ready['Port']}/exit/7", timeout=60)
    last_change(agent, name, "")
    agent.api.delete(f"/v1/job/{name}?purge=true")
    agent.api.put("/v1/system/gc")
    shown = agent.cli("service", "history", name).stdout
    assert re.search(
        r'-> gone +false +task "web" exited with code 7, and has failed: Policy allows no', shown
    )
    (time,) = re.findall(r"^(\S+) .*-> ready", shown, re.MULTILINE)
    then = agent.cli("service", "history", "-at", time, name).stdout
    assert (
        "1 instance, 1 listed" in then and f"{ready['AllocID'][:8]}  agent  127.0.0.1:{ready['Port']}" in then
    )
    assert history(agent, name, "at=0s")["Instances"] == []


def test_a_time_before_the_history_is_not_guessed_at(agent):
    done = agent.cli("service", "history", "-at=2020-01-01", "db")
    assert done.returncode == 1 and re.search("begins at .*is not known", done.stderr)
    begins = history(agent, "db")["Begins"]
    statuses = [
        agent.api.request("GET", f"/v1/muster/history/db?at={at}").status for at in (begins - 1, begins)
    ]
    assert statuses == [410, 200]
    soon = history(agent, "db", f"at={history(agent, 'db')['Now'] + 59 * jobs.SECOND}")
    assert soon["At"] <= soon["Now"]


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("at=noon", "must be Unix nanoseconds"),
        ("since=2026-13-01T00:00:00Z", "month must be"),
        ("at=2200-01-01T00:00:00Z", "in the future"),
        (f"at={'9' * 20}", "in the future"),
        ("after=-1", "whole number"),
        ("at=1m&after=1", "only one of at and after"),
        ("namespace=*", "one namespace"),
    ],
)
def test_a_bad_query(agent, query, cause):
    reply = agent.api.request("GET", f"/v1/muster/history/db?{query}")
    assert (reply.status, cause in reply.text) == (400, True), reply.text


def test_a_checks_output_stays_text(agent):
    register(agent, "odd", 1, "critical", "\x1b[2Jgone")
    assert "fails: \\x1b[2Jgone" in agent.cli("service", "history", "-since=1h", "odd").stdout


def test_a_blocking_query_returns_with_the_next_change_alone(agent):
    register(agent, "cache", 1)
    first = agent.api.request("GET", "/v1/muster/history/cache")
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(history, agent, "cache", f"after={first.json['Sequence']}&index={first.index}")
        register(agent, "other", 1)
        register(agent, "cache", 1, "critical")
        answer = waiting.result()
    assert [(each["From"], each["To"]) for each in answer["Changes"]] == [("ready", "failing")]
    assert ([each["State"] for each in answer["Instances"]], answer["Trimmed"]) == (["ready"], False)


@pytest.mark.lengthy
def test_watch_says_what_was_trimmed_before_it_saw_it(agent):
    register(agent, "many", 1)
    with watching(agent, "many") as (_, changes, remarks):
        eventually(changes)
        for first in range(0, LIMITS.service + 1, 64):
            services = [{"ID": str(each), "Service": "many"} for each in range(first, first + 64)]
            agent.consul.put(
                "/v1/txn", [{"Service": {"Verb": "set", "Node": "far", "Service": each}} for each in services]
            )
        eventually(lambda: len(changes()) > LIMITS.service or "may be missing" in remarks())
        agent.consul.put("/v1/catalog/deregister", {"Node": "far"})
        eventually(lambda: "may be missing" in remarks())


@pytest.mark.lengthy
def test_watch_misses_and_repeats_nothing_when_its_agent_is_killed(agent):
    register(agent, "queue", 1)
    with watching(agent, "queue") as (process, changes, remarks):
        eventually(changes)
        before = history(agent, "queue")
        agent.kill()
        eventually(lambda: "the connection is lost" in remarks())
        with frozen(process):
            agent.start()
            for port in (2, 3):
                register(agent, "queue", port)
        register(agent, "queue", 4)
        eventually(lambda: changes()[-1]["Port"] == 4)
        assert [each["Port"] for each in changes()] == [1, 2, 3, 4]
        assert "Connected again" in remarks() and "missing" not in remarks()
    after = history(agent, "queue")
    assert (after["Begins"], after["Changes"]) == (before["Begins"], changes())


@pytest.mark.slow
def test_watch_notices_an_agent_that_falls_silent(agent):
    register(agent, "mute", 1)
    with watching(agent, "mute") as (_, changes, remarks):
        eventually(changes)
        with frozen(agent.process):
            eventually(lambda: "did not answer within 10 s" in remarks())
        register(agent, "mute", 2)
        eventually(lambda: [each["Port"] for each in changes()] == [1, 2])


@pytest.mark.lengthy
def test_the_history_and_a_watch_go_on_through_a_failover(tmp_path):
    with three_servers(tmp_path) as servers:
        leader = servers.leader()
        follower, other = (each for each in servers.all if each is not leader)
        register(leader, "db", 1)
        before = history(leader, "db")
        with watching(follower, "db") as (_, changes, remarks):
            eventually(changes)
            register(leader, "db", 2)
            leader.kill()
            for port in (3, 4):
                register(other, "db", port)
            eventually(lambda: changes()[-1]["Port"] == 4)
            assert [each["Port"] for each in changes()] == [1, 2, 3, 4] and "missing" not in remarks()
        for server in (follower, other):
            eventually(lambda server=server: history(server, "db", "stale")["Changes"] == changes())
            then = history(server, "db", f"stale&at={before['Now']}")
            assert (then["Begins"], [each["Port"] for each in then["Instances"]]) == (before["Begins"], [1])
