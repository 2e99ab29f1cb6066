"""What only a node can answer, asked by the real `nomad` CLI, and on a network that fails."""

import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness import jobs
from tests.harness.catalog import listed, local_file, settle
from tests.harness.console import Exec, in_terminal, use_a_terminal
from tests.harness.network import private_network
from tests.harness.programs import clean_environment, require, require_nomad
from tests.harness.trio import ROUTES, started_trio
from tests.harness.waiting import eventually


@pytest.fixture(scope="module")
def trio(tmp_path_factory):
    require_nomad()
    with private_network(), started_trio(tmp_path_factory.mktemp("trio")) as trio:
        script = "mkfifo local/lines; echo listening; exec cat 0<>local/lines"
        trio.allocation = trio.run("idle", script, Env={"COLOR": "teal"})
        yield trio


@pytest.fixture(params=[(via, False) for via in ROUTES] + [("server", True), ("other", True)], ids=str)
def agent(request, trio):
    """Nomad's CLI first dials the node itself, and asks the agent that it was given only if that fails."""
    via, is_walled = request.param
    nft, port = require("nft"), trio.home.api.port
    if is_walled:
        rule = f"type filter hook output priority 0; tcp dport {port} reject with tcp reset;"
        subprocess.run([nft, f"table inet wall {{ chain out {{ {rule} }}; }}"], check=True)
        with pytest.raises(ConnectionRefusedError):
            trio.home.api.get("/v1/agent/self")
    yield getattr(trio, via)
    if is_walled:
        subprocess.run([nft, "delete table inet wall"], check=True)


def nomad(agent, *arguments, **options):
    return agent.cli(*arguments, program=require_nomad(), **options)


def test_exec_without_a_terminal(trio, agent):
    script = "tr a-z A-Z; echo $COLOR >&2; exit 5"
    lines = "line\n" * 50_000
    result = nomad(agent, "alloc", "exec", trio.allocation[:8], "sh", "-c", script, input=lines)
    assert (result.returncode, result.stderr) == (5, "teal\n")
    assert result.stdout == lines.upper()


def test_exec_with_a_terminal(trio, agent):
    use_a_terminal(require_nomad(), agent.api, "idle")


def test_exec_says_why_it_failed(trio):
    result = nomad(trio.server, "alloc", "exec", trio.allocation, "no-such-program", input="")
    assert result.returncode == 1
    assert "cannot find the command 'no-such-program'" in result.stderr
    result = nomad(trio.server, "alloc", "exec", trio.run("guarded", node="other"), "true", input="")
    assert result.returncode == 1
    assert "disable_remote_exec" in result.stderr


def test_stats_metadata_and_followed_logs(trio, agent):
    home = trio.node_ids["home"]
    node = nomad(agent, "node", "status", "-stats", home)
    assert node.stderr == ""
    assert re.search(r"Host Resource Utilization\n.*\n\d+/10000 MHz +[0-9.]+ .iB/", node.stdout)
    assert re.search(r"CPU Stats\nCPU += cpu0\nUser += [0-9.]+%", node.stdout)
    assert "Memory Stats\nTotal" in node.stdout
    allocation = nomad(agent, "alloc", "status", "-stats", trio.allocation).stdout
    assert re.search(r"\n0/20 MHz +[0-9.]+ [KM]iB/20 MiB", allocation)
    assert re.search(r"Memory Stats\nRSS +Swap\n[0-9.]+ [KM]iB", allocation)
    assert re.search(r"CPU Stats\nPercent +System Mode +User Mode\n0.00%", allocation)

    color = f"color={time.time_ns()}"
    assert nomad(agent, "node", "meta", "apply", "-node-id", home, "-unset", "tier", color).returncode == 0
    read = nomad(agent, "node", "meta", "read", "-node-id", home).stdout.replace(" ", "")
    assert f"AllMeta\n{color}\nrack=r1\n\nDynamicMeta\n{color}\ntier=<unset>\n" in read

    command = [require_nomad(), "alloc", "logs", "-f", "-stdout", trio.allocation]
    with in_terminal(command, clean_environment(NOMAD_ADDR=agent.api.url)) as terminal:
        terminal.wait_for("listening")
        local_file(trio.home, trio.allocation, "lines", "main").write_text(f"{color}\n")
        terminal.wait_for(color)


def test_job_restart_never_withdraws_two_instances_at_once(trio):
    slow = jobs.shell_task("web", f"sleep .5; exec {sys.executable} -IS {jobs.WEB} $NOMAD_PORT_http")
    group = jobs.group(slow, Services=[jobs.service()], Count=3, Update={"MinHealthyTime": 0})
    trio.server.run(jobs.job(group))
    eventually(lambda: (trio.server.api.get("/v1/job/web/deployment") or {}).get("Status") == "successful")
    before = settle(trio.cluster, trio.server, 3)
    counts = set()
    with ThreadPoolExecutor() as pool:
        restart = pool.submit(nomad, trio.other, "job", "restart", "-yes", "-batch-size=1", "web")
        while not restart.done():
            counts.add(len(listed(trio.server)))
            time.sleep(0.02)
    assert restart.result().returncode == 0, restart.result()
    assert min(counts) >= 2
    assert len(listed(trio.server)) == 3
    assert {each.pid for each in before}.isdisjoint(each.pid for each in trio.cluster.tasks("web"))


@pytest.mark.parametrize("victim", ["server", "other"])
def test_a_command_ends_when_an_agent_on_its_way_is_killed(trio, victim):
    with Exec(trio.other.api, trio.allocation, "sleep", "911"):
        eventually(lambda: trio.sleepers(911))
        getattr(trio, victim).kill()
        eventually(lambda: not trio.sleepers(911))
    getattr(trio, victim).start()
    trio.wait_until_joined()


def test_a_partition_ends_a_command(trio):
    """No connection is closed: the node has to notice the silence."""
    rule = f"type filter hook output priority 0; tcp dport {trio.server.config['ports']['rpc']} drop;"
    with Exec(trio.server.api, trio.allocation, "sleep", "912") as session:
        eventually(lambda: trio.sleepers(912))
        subprocess.run([require("nft"), f"table inet cut {{ chain out {{ {rule} }}; }}"], check=True)
        eventually(lambda: not trio.sleepers(912), timeout=90)
        subprocess.run([require("nft"), "delete table inet cut"], check=True)
        assert session.finish() is None
    assert "was lost" in session.closed[1]
    trio.wait_until_joined()
