"""`muster alloc exec`, against real Nomad and against a Muster agent."""

import random
import signal
import subprocess

import pytest

from tests.harness import jobs
from tests.harness.cli import SERVERS, running_server
from tests.harness.console import in_terminal, use_a_terminal
from tests.harness.programs import MUSTER, clean_environment
from tests.harness.trio import running_allocation
from tests.harness.waiting import eventually


@pytest.fixture(scope="module", params=SERVERS)
def server(request, tmp_path_factory):
    with running_server(request.param, tmp_path_factory.mktemp(request.param)) as started:
        tasks = [jobs.shell_task(name, "exec sleep 900", Env={"COLOR": "teal"}) for name in ("main", "side")]
        started.api.post("/v1/jobs", {"Job": jobs.job(jobs.group(tasks[0]), name="idle")})
        started.api.post("/v1/jobs", {"Job": jobs.job(jobs.group(*tasks), name="pair")})
        started.idle, started.pair = (running_allocation(started.api, name) for name in ("idle", "pair"))
        started.environment = clean_environment(NOMAD_ADDR=started.api.url)
        yield started


def execute(server, *arguments, data=b""):
    command = [MUSTER, "alloc", "exec", *arguments]
    result = subprocess.run(command, env=server.environment, input=data, capture_output=True, timeout=120)
    return result.returncode, result.stdout, result.stderr.decode()


def test_bytes_pass_unchanged_and_the_exit_code_is_the_commands(server):
    data = b"~.\n" + random.Random(1).randbytes(2 << 20)
    result = execute(server, server.idle[:8], "sh", "-c", "cat; echo $COLOR >&2; exit 5", data=data)
    assert result == (5, data, "teal\n")


def test_options_end_at_the_allocation(server):
    script = 'cat; echo $NOMAD_TASK_NAME "$@"'
    words = ["-i=false", "-task", "side", server.pair, "sh", "-c", script, "sh", "-t", "--", "-help"]
    eventually(lambda: execute(server, *words, data=b"unread") == (0, b"side -t -- -help\n", ""))


def test_a_terminal_is_raw_is_resized_and_is_restored(server):
    use_a_terminal(MUSTER, server.api, "idle")


@pytest.mark.parametrize(("end", "code"), [("\r%.", 0), (signal.SIGTERM, 143)])
def test_a_session_that_is_cut_short_restores_the_terminal(server, end, code):
    command = [MUSTER, "alloc", "exec", "-e", "%", server.idle, "sh", "-c", "echo in $COLOR; exec cat"]
    with in_terminal(command, server.environment) as terminal:
        terminal.wait_for("in teal")
        assert terminal.settings != terminal.settings_before
        (terminal.type if isinstance(end, str) else terminal.process.send_signal)(end)
        assert terminal.process.wait(60) == code
        assert terminal.settings == terminal.settings_before


def test_a_failure_names_its_cause(server):
    for arguments, cause in (
        ([server.idle, "no-such-program"], "no-such-program"),
        ([server.pair, "true"], "name one of: main, side"),
        (["-e", "ab", server.idle, "true"], "-e takes one"),
        ([server.idle], "COMMAND"),
    ):
        code, output, errors = execute(server, *arguments)
        assert (code, output) == (1, b"")
        assert errors.startswith("Error: ")
        assert cause in errors
