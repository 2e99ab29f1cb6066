"""The websocket of `alloc exec`, on real agents and real processes."""

import hashlib
import random
import threading
from contextlib import ExitStack

import psutil
import pytest

from muster.api.websocket import MAX_MESSAGE_BYTES
from muster.node.consoles import MAX_CONSOLES
from tests.harness.console import CLOSE, Exec
from tests.harness.trio import ROUTES
from tests.harness.waiting import eventually

TREE = "sleep 911 & (setsid sleep 911 &); echo up; exec sleep 911"
MEGABYTE = 1 << 20


def shell(trio, script, via="other", allocation=None, **options):
    return Exec(getattr(trio, via).api, allocation or trio.allocation, "sh", "-c", script, **options)


def tree(trio, **options):
    session = shell(trio, TREE, **options)
    eventually(lambda: len(trio.sleepers(911)) == 3)
    return session


def wait_until_tree_is_gone(trio):
    eventually(lambda: not trio.sleepers(911))


@pytest.mark.parametrize("via", ROUTES)
def test_a_command_has_its_tasks_surroundings_three_streams_and_an_exit_code(trio, via):
    with shell(trio, "cat; echo $COLOR $NOMAD_ALLOC_ID; pwd; echo oops >&2; exit 7", via) as session:
        session.send({"version": 1, "auth_token": ""})
        session.send({})
        session.write(b"\xff\0in\n")
        session.close_input()
        assert session.finish() == 7
    folder = trio.home.data / "alloc" / trio.allocation / "main"
    assert session.stdout == b"\xff\0in\n" + f"teal {trio.allocation}\n{folder}\n".encode()
    assert session.stderr == b"oops\n"
    assert {"stdout": {"close": True}} in session.frames
    assert {"stderr": {"close": True}} in session.frames
    assert session.closed == (1000, "")


def test_arguments_are_passed_as_they_are(trio):
    words = ["${COLOR}", "a b", "; exit 3", "é"]
    with Exec(trio.server.api, trio.allocation, "printf", "%s|", *words) as session:
        assert session.finish() == 0
    assert session.stdout.decode() == "|".join(words) + "|"


def test_a_terminal_has_its_size_from_the_start_and_takes_resizes_and_keys(trio):
    script = "trap 'stty size' WINCH; trap 'exit 9' INT; stty size </dev/tty >&2; while :; do sleep .05; done"
    with shell(trio, script, tty="true") as session:
        session.send({"tty_size": {"height": 31, "width": 101}})
        # On a machine that is slow enough, the size comes after the start, and is then a resize.
        session.read_until(b"31 101\r\n")
        session.send({"tty_size": {"height": 50, "width": 132}})
        session.read_until(b"50 132\r\n")
        session.write(b"\x03")
        assert session.finish() == 9
    assert session.stderr == b""


def test_the_end_of_input_reaches_a_terminal(trio):
    with shell(trio, "cat; echo done", tty="true") as session:
        session.close_input()
        assert session.finish() == 0
    assert session.stdout == b"done\r\n"


def test_much_data_passes_both_ways_intact(trio):
    data = random.Random(1).randbytes(8 * MEGABYTE)

    def send():
        for start in range(0, len(data), 100_000):
            session.write(data[start : start + 100_000])
        session.close_input()

    with shell(trio, "cat") as session:
        sender = threading.Thread(target=send)
        sender.start()
        assert session.finish() == 0
        sender.join()
    assert hashlib.sha256(session.stdout).digest() == hashlib.sha256(data).digest()


def test_a_client_that_reads_nothing_holds_up_its_own_command_and_nothing_else(trio):
    with shell(trio, "echo $$; exec cat /dev/zero") as session:
        session.read_until(b"\n")
        cat = psutil.Process(int(session.stdout.partition(b"\n")[0]))
        written = []

        def has_stalled():
            written.append(cat.io_counters().write_chars)
            return len(written) > 3 and written[-1] == written[-4] > 100

        eventually(has_stalled, interval=0.1)
        assert written[-1] < 64 * MEGABYTE  # Most of it is in the kernel's socket buffers.
        # Both links still carry an assignment, reports and another command.
        with shell(trio, "echo free", allocation=trio.run("beside-a-flood")) as second:
            assert (second.finish(), second.stdout) == (0, b"free\n")
    eventually(lambda: not cat.is_running())


def test_a_command_that_reads_nothing_holds_up_its_client_whose_leaving_is_still_seen(trio):
    with tree(trio) as session:
        session.socket.settimeout(0.3)
        with pytest.raises(TimeoutError):
            for _ in range(64 * MEGABYTE // 100_000):
                session.write(bytes(100_000))
        with shell(trio, "echo free") as second:
            assert (second.finish(), second.stdout) == (0, b"free\n")
    wait_until_tree_is_gone(trio)


@pytest.mark.parametrize("via", ROUTES)
def test_the_tree_ends_when_the_client_leaves(trio, via):
    tree(trio, via=via).leave()
    wait_until_tree_is_gone(trio)
    with tree(trio, via=via, tty="true") as session:
        session.send((1000).to_bytes(2), CLOSE)
        wait_until_tree_is_gone(trio)


def test_the_tree_ends_with_the_command(trio):
    with shell(trio, "sleep 911 & (setsid sleep 911 &); kill -KILL $$") as session:
        assert session.finish() == 137
    assert not trio.sleepers(911)


def test_the_tree_ends_with_the_task(trio):
    allocation = trio.run("stopped")
    with tree(trio, allocation=allocation) as session:
        trio.server.api.delete("/v1/job/stopped")
        assert session.finish() is None
    assert session.closed == (1008, "the task has ended, and the command was killed")
    assert not trio.sleepers(911)

    def is_refused():
        with shell(trio, "true", allocation=allocation) as late:
            return (late.status, late.refusal) == (400, "Task not running")

    eventually(is_refused)


@pytest.mark.parametrize(
    ("options", "status", "cause"),
    [
        ({"task": ""}, 400, "must provide task name"),
        ({"task": "mian"}, 400, 'Could not find task "mian". Did you mean "main"?'),
        ({"command": "ls"}, 400, "must be a JSON list of strings"),
        ({"command": "[]"}, 400, "must be a JSON list of strings"),
        ({"command": '["a\\u0000"]'}, 400, "must be a JSON list of strings"),
        ({"tty": "maybe"}, 400, "Invalid tty"),
        ({"allocation": "nothing"}, 404, 'Unknown allocation "nothing"'),
        ({"headers": {"Upgrade": "h2c"}}, 400, "this route is a websocket"),
        ({"headers": {"Origin": "http://site.example"}}, 403, "may not use this API"),
        ({"headers": {"Origin": "null"}}, 403, "may not use this API"),
        ({"headers": {"Sec-Fetch-Site": "cross-site"}}, 403, "may not use this API"),
        ({"headers": {"Host": "site.example", "Origin": "http://site.example"}}, 403, "is not this agent's"),
    ],
)
def test_a_bad_request_is_refused_before_anything_runs(trio, options, status, cause):
    for via in ROUTES:
        with shell(trio, "true", via, **options) as session:
            assert session.status == status
            assert cause in session.refusal


def test_a_node_can_disable_it(trio):
    allocation = trio.run("guarded", node="other")
    for via in ROUTES:
        with shell(trio, "true", via, allocation) as session:
            assert session.status == 403
            assert "disable_remote_exec" in session.refusal


def test_a_command_that_cannot_start_is_named(trio):
    with Exec(trio.other.api, trio.allocation, "no-such-program") as session:
        assert session.finish() is None
    assert "cannot find the command 'no-such-program'" in session.closed[1]


@pytest.mark.parametrize(
    ("message", "code"),
    [
        (b"junk", 1008),
        (b'{"stdin": {"data": "*"}}', 1008),
        (b'{"tty_size": {"height": 65536}}', 1008),
        (b" " * (MAX_MESSAGE_BYTES + 1), 1009),
    ],
    ids=["not JSON", "not base64", "too high", "too long"],
)
def test_a_bad_message_ends_the_command(trio, message, code):
    for via in ("home", "other"):
        with tree(trio, via=via) as session:
            session.send(message)
            assert session.finish() is None
            assert session.closed[0] == code
            wait_until_tree_is_gone(trio)


def test_a_node_runs_only_so_many(trio):
    def open_one():
        session = stack.enter_context(shell(trio, "exec cat", "home"))
        return session if session.status == 101 else None

    with ExitStack() as stack:
        sessions = [eventually(open_one) for _ in range(MAX_CONSOLES)]
        with shell(trio, "true") as surplus:
            assert surplus.status == 429
        sessions.pop().leave()
        sessions.append(eventually(open_one))
        for session in sessions:
            session.close_input()
        assert [session.finish() for session in sessions] == [0] * MAX_CONSOLES


def test_the_tree_ends_with_the_supervisor_and_is_not_run_again(trio):
    with tree(trio) as session:
        psutil.Process(int((trio.home.data / "supervisor" / "lock").read_text())).kill()
        assert session.finish() is None
    assert "the supervisor has ended" in session.closed[1]
    with shell(trio, "true") as next_one:  # It waits for the successor.
        assert next_one.finish() == 0
    wait_until_tree_is_gone(trio)
