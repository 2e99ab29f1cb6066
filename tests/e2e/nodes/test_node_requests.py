"""Stats, metadata, files, restarts and garbage of any node, asked of any agent."""

import http.client
import os
import sys
from contextlib import closing

import psutil
import pytest

from tests.harness import jobs
from tests.harness.catalog import listed, local_file, states
from tests.harness.console import Exec
from tests.harness.trio import ROUTES, running_allocation
from tests.harness.waiting import eventually

MEGABYTE = 1 << 20


def of_home(trio, via, route):
    return getattr(trio, via).api, f"/v1/client/{route}?node_id={trio.node_ids['home']}"


def refusal(api, method, path, body=None, **options):
    reply = api.request(method, path, body, **options)
    return f"{reply.status} {reply.text}"


def meta_on_server(trio):
    return trio.server.api.get(f"/v1/node/{trio.node_ids['home']}")["Meta"]


def test_a_machines_stats_are_the_systems(trio):
    for via in ROUTES:
        api, path = of_home(trio, via, "stats")
        stats = api.get(path)
        assert stats["Memory"]["Total"] == psutil.virtual_memory().total
        assert stats["AllocDirStats"]["Size"] == psutil.disk_usage(str(trio.home.data)).total
        assert len(stats["CPU"]) == psutil.cpu_count()
        assert all(0 <= core["TotalPercent"] + core["Idle"] < 100.001 for core in stats["CPU"])


def test_an_allocations_stats_cover_its_whole_tree_and_no_other(trio):
    hog = f"{sys.executable} -IS -c 'kept = b\"x\" * {50 * MEGABYTE}\nwhile True: pass'"
    allocation = trio.run("hog", f"(setsid {hog} &); exec sleep 900")
    path = f"/v1/client/allocation/{allocation}/stats"

    def shows_the_hog():
        stats = trio.other.api.get(path)
        assert stats["Tasks"]["main"]["ResourceUsage"] == stats["ResourceUsage"]
        assert 50 * MEGABYTE < stats["ResourceUsage"]["MemoryStats"]["RSS"] < 80 * MEGABYTE
        return 1 < stats["ResourceUsage"]["CpuStats"]["Percent"] < 150

    eventually(shows_the_hog)
    idle = trio.server.api.get(f"/v1/client/allocation/{trio.allocation}/stats")["ResourceUsage"]
    assert 0 < idle["MemoryStats"]["RSS"] < 10 * MEGABYTE
    assert idle["CpuStats"]["Percent"] == 0
    assert trio.home.api.get(f"{path}?task=nobody")["Tasks"] == {}
    trio.server.api.delete("/v1/job/hog")
    eventually(lambda: trio.home.api.get(path)["Tasks"] == {})


@pytest.mark.parametrize("route", ["stats", "metadata", "gc"])
def test_a_node_must_be_named_and_known(trio, route):
    assert refusal(trio.server.api, "GET", f"/v1/client/{route}").startswith("400 this agent is no node")
    for via in ROUTES:
        api = getattr(trio, via).api
        assert refusal(api, "GET", f"/v1/client/{route}?node_id=x") == '404 Unknown node "x"'


@pytest.mark.parametrize("via", ROUTES)
def test_metadata_is_set_and_unset_and_the_server_has_it(trio, via):
    api, path = of_home(trio, via, "metadata")
    body = {"NodeID": trio.node_ids["home"], "Meta": {"by": via, "tier": None, "never": None}}
    assert api.post("/v1/client/metadata", body) == {
        "Static": {"rack": "r1", "tier": "gold"},
        "Dynamic": {"by": via, "tier": None},
        "Meta": {"rack": "r1", "by": via},
    }
    eventually(lambda: meta_on_server(trio) == {"rack": "r1", "by": via})
    assert trio.other.api.get("/v1/client/metadata")["Dynamic"] == {}
    api.post(path, {"Meta": {"by": None}})
    assert api.get(path)["Dynamic"] == {"tier": None}


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({}, "missing required Meta object"),
        ({"Meta": {"a b": "1"}}, '"a b" is invalid'),
        ({"Meta": {"a": 1}}, "Meta.a must be a string"),
        ({"Meta": {"a": "\0"}}, "holds a NUL"),
        ({"Meta": {"a": "x" * 32768}}, "at most 32768 bytes"),
        ({"Meta": {f"k{number}": "" for number in range(513)}}, "at most 512 keys"),
        ({"Meta": {"a": "1"}, "NodeID": "x"}, "name different nodes"),
    ],
)
def test_bad_metadata_changes_nothing(trio, body, cause):
    api, path = of_home(trio, "other", "metadata")
    before = api.get(path)
    answer = refusal(api, "POST", path, body)
    assert answer.startswith("400")
    assert cause in answer
    assert api.get(path) == before


def test_metadata_counts_for_constraints_and_for_tasks_that_start_later(trio):
    task = jobs.shell_task("main", "exec sleep 900", Env={"DISK": "${meta.disk}"})
    wanted = [{"LTarget": "${meta.disk}", "Operand": "is_set"}]
    service = jobs.service("picky", Tags=["${meta.disk}"], Checks=[])
    trio.server.run(jobs.job(jobs.group(task, Services=[service]), name="picky", Constraints=wanted))
    eventually(
        lambda: "blocked" in [each["Status"] for each in trio.server.api.get("/v1/job/picky/evaluations")]
    )

    def disk_of_task():
        return [psutil.Process(each.pid).environ()["DISK"] for each in trio.cluster.tasks("picky")]

    trio.home.api.post("/v1/client/metadata", {"Meta": {"disk": "ssd"}})
    allocation = running_allocation(trio.server.api, "picky")
    trio.home.api.post("/v1/client/metadata", {"Meta": {"disk": "nvme"}})
    eventually(lambda: [each["Tags"] for each in listed(trio.server, "picky")] == [["nvme"]])
    eventually(lambda: disk_of_task() == ["ssd"])
    trio.other.api.post(f"/v1/client/allocation/{allocation}/restart")
    eventually(lambda: disk_of_task() == ["nvme"])
    trio.server.api.delete("/v1/job/picky")
    trio.home.api.post("/v1/client/metadata", {"Meta": {"disk": None}})


def test_a_task_and_its_commands_are_pinned_to_its_cores(trio):
    allocation = trio.run("pinned", Resources={"Cores": 1, "MemoryMB": 20})
    granted = trio.server.api.get(f"/v1/allocation/{allocation}")["AllocatedResources"]["Tasks"]["main"]
    (core,) = granted["Cpu"]["ReservedCores"]
    (task,) = trio.cluster.tasks("pinned")
    assert os.sched_getaffinity(task.pid) == {core}
    assert os.sched_getaffinity(trio.cluster.tasks("idle")[0].pid) == os.sched_getaffinity(0)
    with Exec(trio.home.api, allocation, "grep", "Cpus_allowed_list", "/proc/self/status") as session:
        assert (session.finish(), session.stdout.split()[-1]) == (0, b"%d" % core)
    trio.server.api.delete("/v1/job/pinned")


def test_folders_are_collected_on_request_once_their_allocations_have_ended(trio):
    first, second = trio.run("first"), trio.run("second")
    folders, one = trio.home.data / "alloc", f"/v1/client/allocation/{first}/gc"
    assert "not eligible for GC" in refusal(trio.other.api, "GET", one)
    for name in ("first", "second"):
        trio.server.api.delete(f"/v1/job/{name}")
    for each in (first, second):
        eventually(lambda: trio.server.api.get(f"/v1/allocation/{each}")["ClientStatus"] == "complete")  # noqa: B023
    api, every = of_home(trio, "other", "gc")
    for path in (one, every):
        assert refusal(api, "GET", path, headers={"Sec-Fetch-Site": "cross-site"}).startswith("403")
    assert refusal(trio.home.api, "GET", "/v1/client/allocation//gc").startswith("404")
    api.get(one)
    assert [(folders / each).exists() for each in (first, second)] == [False, True]
    assert "has collected its folder" in refusal(api, "GET", f"/v1/client/fs/ls/{first}")
    api.put(every)
    assert [(folders / each).exists() for each in (second, trio.allocation)] == [False, True]


def test_a_restart_returns_when_the_instance_is_ready_again_or_says_that_it_is_not(trio):
    serve = f"exec {sys.executable} -IS {jobs.WEB} $NOMAD_PORT_http"
    slow = jobs.shell_task("web", f"while sleep .2; [ -e local/hold ]; do :; done; {serve}")
    trio.server.run(jobs.job(jobs.group(slow, Services=[jobs.service()]), Datacenters=["home"]))
    allocation = running_allocation(trio.server.api, "web")
    restart = f"/v1/client/allocation/{allocation}/restart"
    eventually(lambda: states(trio.server) == ["ready"])
    before = trio.cluster.tasks("web")
    trio.other.api.post(restart)
    assert states(trio.server) == ["ready"]
    assert trio.cluster.tasks("web")[0].pid != before[0].pid

    local_file(trio.home, allocation, "hold").touch()
    with closing(http.client.HTTPConnection(trio.other.api.host, trio.other.api.port, timeout=60)) as waiting:
        waiting.request("POST", restart)
        eventually(lambda: states(trio.server) == ["starting"])
        trio.server.api.delete("/v1/job/web")
        answer = waiting.getresponse()
        assert answer.status == 409
        assert b"the allocation ends instead of returning" in answer.read()


def follow(api, allocation):
    connection = http.client.HTTPConnection(api.host, api.port, timeout=60)
    connection.request("GET", f"/v1/client/fs/logs/{allocation}?task=main&type=stdout&follow=true&plain=true")
    return closing(connection), connection.getresponse()


def test_files_and_followed_logs_come_through_every_agent(trio):
    allocation = trio.run("writer", "mkfifo local/lines; echo first; exec cat 0<>local/lines")
    fifo = local_file(trio.home, allocation, "lines", "main")
    local_file(trio.home, allocation, "note", "main").write_bytes(content := os.urandom(MEGABYTE))
    written = [b"first\n"]
    for via in ROUTES:
        api = getattr(trio, via).api
        connection, log = follow(api, allocation)
        with connection:
            assert [log.readline() for _ in written] == written
            written.append(f"{via}\n".encode())
            fifo.write_bytes(written[-1])
            assert log.readline() == written[-1]
        listing = api.get(f"/v1/client/fs/ls/{allocation}?path=main/local")
        assert [each["Name"] for each in listing] == ["lines", "note"]
        assert api.request("GET", f"/v1/client/fs/cat/{allocation}?path=main/local/note").body == content


def test_a_node_that_goes_away_cuts_its_streams_and_commands_short_and_keeps_its_metadata(trio):
    allocation = trio.run("leaving", "echo first; exec sleep 900")
    trio.home.api.post("/v1/client/metadata", {"Meta": {"kept": "yes"}})
    streams = [follow(agent.api, allocation) for agent in (trio.server, trio.other)]
    assert [log.readline() for _, log in streams] == [b"first\n"] * 2
    (task,) = trio.cluster.tasks("leaving")
    with Exec(trio.other.api, allocation, "sh", "-c", "(setsid sleep 913 &); exec sleep 913") as session:
        eventually(lambda: len(trio.sleepers(913)) == 2)
        trio.home.kill()
        assert session.finish() is None
    assert session.closed[0] == 1011
    eventually(lambda: not trio.sleepers(913))
    assert trio.cluster.tasks("leaving") == [task]
    for connection, log in streams:
        with connection, pytest.raises(http.client.IncompleteRead):
            log.read()
    for path in (f"/v1/client/fs/ls/{allocation}", of_home(trio, "other", "stats")[1]):
        assert refusal(trio.other.api, "GET", path) == '503 No path to node: "home" is not connected'
    trio.home.start()
    trio.wait_until_joined()
    assert (
        trio.home.api.get("/v1/client/metadata")["Dynamic"]["kept"] == meta_on_server(trio)["kept"] == "yes"
    )
    trio.home.api.post("/v1/client/metadata", {"Meta": {"kept": None}})
