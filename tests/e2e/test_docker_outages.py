"""Containers through the loss of their agent, their engine and their node's data."""

import os
import shutil
import signal
from contextlib import suppress

import psutil
import pytest

from tests.harness.docker import IDLE, IMAGE, SERVE, container_task
from tests.harness.docker_site import docker_site
from tests.harness.jobs import SECOND, restart_policy, service, shell_task
from tests.harness.waiting import eventually

pytestmark = pytest.mark.lengthy

ON_PORT_80 = [{"DynamicPorts": [{"Label": "http", "To": 80}]}]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    gc = {"dangling_containers": {"period": "1s"}}
    with docker_site(tmp_path_factory.mktemp("outages"), {"live_restore": True}, gc=gc) as site:
        yield site


def serve(site, name, **fields):
    """It is listed without a check, so only the driver can take it off the list."""
    services = [service(name, Checks=[])]
    web = site.run(
        container_task("web", SERVE, ports=["http"]), Networks=ON_PORT_80, Services=services, **fields
    )
    eventually(lambda: site.listed(name))
    web.pid = site.engine.inspect(web.container)["State"]["Pid"]
    return web


def is_untouched(site, web):
    return (site.engine.inspect(web.container)["State"]["Pid"], web.state["Restarts"]) == (web.pid, 0)


def restart_agent(site):
    site.agent.kill()
    site.agent.start()


def test_logs_lose_and_double_nothing_while_the_agent_is_killed(site):
    script = """
        i=0; until [ -e /local/go ]; do
            seq $((i < 30 ? 200 : 5)) | sed "s/.*/$i & $(printf %0200d 0)/"
            echo $i >&2; i=$((i+1)); sleep 0.05
        done
    """
    logs = {"LogConfig": {"MaxFiles": 90, "MaxFileSizeMB": 1}}
    talker = site.run(container_task("talker", f"{script}\necho end; {IDLE}", fields=logs)).until("running")
    pid = site.engine.inspect(talker.container)["State"]["Pid"]
    for _ in range(2):
        eventually(lambda before=talker.output("stderr"): talker.output("stderr") != before)  # noqa: B008
        restart_agent(site)
    eventually((talker.folder / "alloc/logs/talker.stdout.1").exists)
    (talker.folder / "talker/local/go").touch()
    eventually(lambda: talker.output().endswith("end\n"), interval=0.2)
    rounds = range(int(talker.output().splitlines()[-2].split()[0]) + 1)
    expected = (
        "".join(f"{i} {n} {'0' * 200}\n" for i in rounds for n in range(1, 201 if i < 30 else 6)) + "end\n"
    )
    assert (
        talker.output().splitlines()
        == expected.splitlines()
        == site.engine.cli("logs", talker.container).split("\n")
    )
    eventually(lambda: talker.output("stderr") == "".join(f"{i}\n" for i in rounds))
    assert site.engine.inspect(talker.container)["State"]["Pid"] == pid
    talker.stop()
    talker.until("dead")


@pytest.mark.slow
def test_without_an_agent_a_kill_timeout_runs_on_and_a_console_ends(site):
    deaf = container_task("deaf", "trap 'echo term' TERM; echo ready; while :; do sleep 0.05; done")
    task = site.run({**deaf, "KillTimeout": 2 * SECOND}).until("running")
    other = site.run(container_task("other")).until("running")

    def consoles():
        found = []
        for pid in site.engine.pids():
            with suppress(psutil.Error):
                found += [pid] * (psutil.Process(pid).cmdline() == ["sleep", "7773"])
        return found

    with site.console(other, "sleep", "7773"):
        eventually(lambda: task.output() and consoles())
        task.stop()
        eventually(lambda: "term" in task.output() or task.state["State"] == "dead")
        site.agent.kill()
        eventually(lambda: not consoles() and task.container not in site.engine.containers())
    site.agent.start()
    eventually(lambda: task.until("dead").ending["ExitCode"] == 137)
    assert other.container in site.engine.containers()
    other.stop()
    other.until("dead")


def test_while_the_engine_is_away_the_living_stay_and_the_dead_wait_for_it(site):
    once_more = restart_policy(Attempts=1)
    living, dying, unwanted = (
        serve(site, name, RestartPolicy=once_more) for name in ("living", "dying", "unwanted")
    )
    site.engine.stop()
    eventually(lambda: not site.health()["Healthy"])
    assert site.engine.endpoint in site.health()["HealthDescription"]
    os.kill(dying.pid, signal.SIGKILL)
    eventually(lambda: not site.listed("dying") and "Waiting for Docker" in dying.story)
    unwanted.stop()
    unwanted.until("dead")
    assert unwanted.pid not in site.engine.pids()

    restart_agent(site)
    assert eventually(lambda: site.finish(shell_task("plain", "true"))).ending["ExitCode"] == 0
    assert site.listed("living")
    assert not site.listed("dying")

    site.engine.start()
    eventually(lambda: site.listed("dying") and site.health()["Healthy"])
    assert site.health()["Attributes"]["driver.docker.version"] == site.engine.cli(
        "info", "-f", "{{.ServerVersion}}"
    )
    assert dying.state["Restarts"] == 1
    assert is_untouched(site, living)
    eventually(lambda: site.engine.containers("--all") == sorted([living.container, dying.container]))
    for each in (living, dying):
        each.stop()
    eventually(lambda: not site.engine.containers("--all"))


@pytest.mark.slow
def test_an_engine_that_hangs_holds_up_neither_the_agent_nor_the_catalog(site):
    living, dying = serve(site, "awake"), serve(site, "asleep")
    with site.engine.frozen():
        os.kill(dying.pid, signal.SIGKILL)
        restart_agent(site)
        eventually(lambda: "no answer in 5s" in site.health()["HealthDescription"])
        eventually(lambda: site.listed("awake") and not site.listed("asleep"))
    eventually(lambda: site.listed("asleep"))
    assert is_untouched(site, living)
    for each in (living, dying):
        each.stop()
    eventually(lambda: not site.engine.containers("--all"))


def test_only_this_nodes_strays_are_removed(site):
    engine, web = site.engine, serve(site, "kept")
    labels = engine.inspect(web.container)["Config"]["Labels"]

    def plant(name, labels):
        engine.cli("create", f"--name={name}", *(f"--label={k}={v}" for k, v in labels.items()), IMAGE)
        return name

    others = [
        plant("a-users-copy", labels | {"muster.purpose": "a/web/0"}),
        plant("web-b", labels | {"muster.purpose": "b/web/0", "muster.owner": "another agent"}),
        plant("web-c", {"com.hashicorp.nomad.alloc_id": "c"}),
    ]
    plant("web-d", labels | {"muster.purpose": "d/web/0"})
    plant("nomad_init_e", labels | {"muster.purpose": "nomad_init_e"})
    eventually(lambda: engine.containers("--all") == sorted([*others, web.container]))
    assert is_untouched(site, web)
    engine.cli("rm", *others)
    web.stop()
    eventually(lambda: not engine.containers("--all"))


def test_an_engine_without_live_restore_and_then_a_wiped_node_end_in_a_true_catalog(tmp_path):
    with docker_site(tmp_path) as site:
        web = serve(site, "web")
        site.engine.stop(signal.SIGKILL)
        eventually(lambda: not site.health()["Healthy"])
        assert site.listed("web")
        assert web.pid in site.engine.pids()
        site.engine.start()  # It kills what its predecessor left.
        eventually(lambda: web.state["Restarts"] == 1 and site.listed("web"))
        assert site.engine.containers() == [web.container]
        assert web.pid not in site.engine.pids()

        site.agent.kill()
        eventually(lambda: shutil.rmtree(site.agent.data) is None)  # Logs may be written there meanwhile.
        site.agent.start()
        eventually(lambda: not site.engine.containers("--all") and not site.engine.pids())
