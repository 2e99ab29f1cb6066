"""The socket in each task's secrets folder, on agents without ACLs."""

import os
from contextlib import ExitStack, closing

import psutil
import pytest

from tests.harness.identity import inside
from tests.harness.jobs import group, job, shell_task, task
from tests.harness.trio import started_trio
from tests.harness.waiting import eventually

pytestmark = pytest.mark.lengthy


@pytest.fixture(scope="module")
def trio(tmp_path_factory):
    """Its folders are too deep for a socket's path."""
    with started_trio(tmp_path_factory.mktemp("deep" * 7)) as trio:
        yield trio


def start(trio, name, script="exec sleep 900", **fields):
    trio.run(name, script, **fields)
    return inside(trio.cluster, name)


@pytest.fixture(scope="module")
def caller(trio):
    return start(
        trio,
        "caller",
        Identity={"File": True},
        Identities=[{"Name": "vault", "Audience": ["vault.io"], "File": True}],
    )


@pytest.mark.parametrize("path", ["/v1/jobs", "/v1/services", "/v1/services?stale", "/v1/agent/self"])
def test_it_needs_a_token_even_without_acls(trio, caller, path):
    assert len(str(caller.secrets)) > 108
    trio.home.api.get(path)  # An answer that the node has kept is no way in.
    assert caller.request(path, caller.token()).status == 200
    assert caller.request(path, "").status == 401
    for wrong in ("made-up", caller.token("vault"), caller.token()[:-8]):
        assert caller.request(path, wrong).status == 403


def test_it_is_there_before_any_task_starts_and_gone_when_that_ends(trio):
    probe = shell_task("main", 'test -S "$NOMAD_SECRETS_DIR/api.sock"', RestartPolicy={"Attempts": 0})
    trio.server.run(job(group(probe), name="brief", Type="batch", Datacenters=["home"]))

    def ended():
        return [
            each
            for each in trio.server.api.get("/v1/job/brief/allocations")
            if each["ClientStatus"] in ("complete", "failed")
        ]

    allocation = eventually(ended)[0]
    assert allocation["ClientStatus"] == "complete"
    folder = trio.home.data / "alloc" / allocation["ID"] / "main"
    eventually(lambda: not list((folder / "secrets").iterdir()))
    assert not (folder / "private").exists(), "a task that shows no identity is signed none"


def test_each_process_gets_a_new_one_and_a_planted_link_leads_nowhere(trio, caller, tmp_path):
    first = start(trio, "planter")
    (victim := tmp_path / "victim").write_text("intact")
    victim.chmod(0o600)
    (first.secrets / "api.sock").unlink()
    (first.secrets / "api.sock").symlink_to(victim)
    os.kill(first.pid, 9)
    second = inside(trio.cluster, "planter", other_than=first)
    assert second.request("/v1/jobs", caller.token()).status == 200
    assert (victim.read_text(), victim.stat().st_mode & 0o777) == ("intact", 0o600)

    second.secrets.rename(second.secrets.with_name("moved"))
    second.secrets.symlink_to(tmp_path)
    os.kill(second.pid, 9)
    inside(trio.cluster, "planter", other_than=second)
    assert [each.name for each in tmp_path.iterdir()] == ["victim"]
    path = f"/v1/allocation/{first.allocation_id}"
    eventually(lambda: "Cannot make secrets/api.sock" in str(trio.server.api.get(path)["TaskStates"]))


def test_one_task_cannot_take_the_connections_of_another(trio, caller):
    greedy = start(trio, "greedy")
    with ExitStack() as stack:
        for _ in range(100):
            connection = stack.enter_context(closing(greedy.connect()))
            connection.request("GET", "/v1/jobs")
            assert connection.getresponse().status == 401
        eventually(lambda: greedy.request("/v1/jobs", caller.token()).status == 429)
        assert caller.request("/v1/jobs", caller.token()).status == 200
    eventually(lambda: greedy.request("/v1/jobs", caller.token()).status == 200)


def test_tasks_that_have_ended_leave_no_descriptor_open(trio):
    many = group(task("main", "/bin/true"), Count=10, Networks=[])
    trio.server.run(job(many, name="many", Type="batch", Datacenters=["other"]))
    eventually(lambda: trio.server.api.get("/v1/job/many/summary")["Summary"]["app"]["Complete"] == 10)
    agent = psutil.Process(trio.other.process.pid)

    def held():
        targets = (os.readlink(each.path) for each in os.scandir(f"/proc/{agent.pid}/fd"))  # noqa: PTH115
        sockets = [each.laddr for each in agent.net_connections("unix")]
        return [each for each in (*targets, *sockets) if each.endswith(("/secrets", "api.sock"))]

    eventually(lambda: not held())


@pytest.mark.parametrize("how", ["stop", "kill"])
def test_it_is_back_after_a_restart_of_the_agent(trio, caller, how):
    getattr(trio.home, how)()
    trio.home.start()
    eventually(lambda: caller.request("/v1/jobs", caller.token()).status == 200)
    assert inside(trio.cluster, "caller") == caller
