"""What only a node can answer, asked by the real `nomad` CLI."""

import subprocess

import pytest

from tests.harness.console import in_terminal
from tests.harness.network import private_network
from tests.harness.programs import clean_environment, require, require_nomad
from tests.harness.trio import ROUTES, started_trio


@pytest.fixture(scope="module")
def trio(tmp_path_factory):
    require_nomad()
    with private_network(), started_trio(tmp_path_factory.mktemp("trio")) as trio:
        trio.allocation = trio.run("idle", Env={"COLOR": "teal"})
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


def use_a_terminal(program, api, job):
    script = (
        "trap 'exit 4' INT; echo in $COLOR; read word; echo got $word; while :; do stty size; sleep .1; done"
    )
    command = [program, "alloc", "exec", "-job", job, "sh", "-c", script]
    with in_terminal(command, clean_environment(NOMAD_ADDR=api.url)) as terminal:
        terminal.wait_for("in teal")
        terminal.type("hello\r")
        terminal.wait_for("got hello")
        terminal.wait_for("31 101")
        terminal.resize(40, 120)
        terminal.wait_for("40 120")
        terminal.type("\x03")
        assert terminal.process.wait(60) == 4
        assert terminal.settings == terminal.settings_before


def test_exec_with_a_terminal(trio, agent):
    use_a_terminal(require_nomad(), agent.api, "idle")


def test_exec_says_why_it_failed(trio):
    result = nomad(trio.server, "alloc", "exec", trio.allocation, "no-such-program", input="")
    assert result.returncode == 1
    assert "cannot find the command 'no-such-program'" in result.stderr
    result = nomad(trio.server, "alloc", "exec", trio.run("guarded", node="other"), "true", input="")
    assert result.returncode == 1
    assert "disable_remote_exec" in result.stderr
