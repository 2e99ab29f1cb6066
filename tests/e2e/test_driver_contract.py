"""What the node relies on, for every driver."""

import os
import shutil
import signal
from contextlib import closing, suppress
from pathlib import Path

import msgspec
import pytest

from muster.drivers.driver import DriverError
from muster.model.console import TerminalSize
from muster.model.process import Exit
from muster.model.task import LogConfig
from tests.harness.docker import Engine
from tests.harness.network import private_network
from tests.harness.processes import processes_in
from tests.harness.waiting import consistently, eventually
from tests.unit.drivers import kinds
from tests.unit.drivers.rig import HOUR, SECOND, is_running, opened_rig

DRIVERS = [
    "raw_exec",
    *(pytest.param(name, marks=pytest.mark.lengthy) for name in ("exec", "java", "docker")),
]

TASK = "a/web/3"
MEGABYTE = 1024 * 1024
KILLED = Exit(code=137, signal=9)
WAIT_FOR_GO = "until [ -e go ]; do sleep 0.01; done"
ESCAPING_CHILDREN = """
/bin/sleep 901 &
(/bin/sleep 902 &)
setsid /bin/sleep 903 &
(setsid /bin/sleep 904 >/dev/null 2>&1 &)
(env -i /bin/sleep 905 >/dev/null 2>&1 &)
(setsid env -i /bin/sleep 906 &)
(setsid env -i /bin/sleep 907 >/dev/null 2>&1 &)
"""


@pytest.fixture(scope="module", params=DRIVERS)
def driver(request, tmp_path_factory):
    if request.param == "java":
        yield kinds.Java(tmp_path_factory.mktemp("classes"))
    elif request.param == "docker":
        with private_network():
            engine = Engine()
        with closing(engine):
            yield kinds.Docker(engine)
    else:
        yield kinds.Exec() if request.param == "exec" else kinds.RawExec()


@pytest.fixture
def rig(driver, tmp_path):
    with opened_rig(tmp_path, driver) as rig:
        yield rig


@pytest.mark.parametrize(
    ("script", "expected"),
    [("exit 0", Exit(code=0)), ("exit 143", Exit(code=143)), ("kill -TERM $$", Exit(code=143, signal=15))],
)
def test_the_exit_is_reported(rig, script, expected):
    # The shell is not java's first process, and an engine tells only the code.
    if rig.kind.name in ("java", "docker"):
        expected = Exit(code=expected.code)
    process = rig.start("a/web/0", script)
    assert rig.exit_of("a/web/0") == expected
    assert rig.exits["a/web/0"].pid == process.pid


@pytest.mark.parametrize("name", ["a/web/0", "a/é 100%2F.stdout/0", "a/" + "ü" * 200 + "/0"], ids=len)
def test_an_id_is_started_once(rig, name):
    launch = rig.launch(name, "echo started; exec /bin/sleep 900")
    together = [rig.submit(rig.driver.start(launch)) for _ in range(3)]
    (process,) = {future.result() for future in together}
    eventually(rig.sleepers)
    rig.close()
    assert rig.open() == {name: process}
    assert rig.run(rig.driver.start(launch)) == process
    rig.stop(name)
    ended = rig.exit_of(name)
    assert rig.run(rig.driver.start(launch)).exit == ended
    assert rig.output() == b"started\n"


def test_an_exit_is_kept_until_it_is_forgotten(rig):
    process = rig.start(TASK, f"{WAIT_FOR_GO}; echo bye; exit 7")
    with suppress(DriverError):  # Too early, so it changes nothing.
        rig.run(rig.driver.forget(TASK))
    rig.close()
    rig.touch("go")
    eventually(lambda: not processes_in(rig.root))
    assert rig.open() == {TASK: msgspec.structs.replace(process, exit=Exit(code=7))}
    assert rig.output() == b"bye\n"
    for _ in range(2):
        rig.run(rig.driver.forget(TASK))
    rig.close()
    assert processes_in(rig.root) == []
    assert rig.open() == {}


def test_a_failed_start_names_the_cause_and_leaves_nothing(rig, driver):
    launch = msgspec.structs.replace(rig.launch(TASK, ""), config=driver.missing_program())
    with pytest.raises(DriverError, match="no-such-program"):
        rig.run(rig.driver.start(launch))
    rig.close()
    assert rig.open() == {}
    assert rig.exits == {}


def test_a_task_has_its_environment_and_no_more(rig, monkeypatch):
    monkeypatch.setenv("AGENT_SECRET", "1")
    rig.close()
    rig.open()
    rig.start(TASK, 'echo "$GREETING/$AGENT_SECRET"; cat; echo oh >&2', environment={"GREETING": "é\n=x"})
    assert rig.exit_of(TASK).code == 0
    assert (rig.output(), rig.output("stderr")) == ("é\n=x/\n".encode(), b"oh\n")


def test_stop_signals_once_and_keeps_its_deadline(rig):
    process = rig.start_ready(TASK, "trap 'echo term' TERM; trap 'echo hup' HUP")
    rig.stop(TASK, "SIGTERM", HOUR)
    eventually(lambda: rig.output() == b"term\n")
    rig.close()
    rig.open()
    rig.stop(TASK, "SIGTERM", 0)
    rig.run(rig.driver.signal(TASK, "SIGHUP"))
    eventually(lambda: b"hup" in rig.output())
    consistently(lambda: is_running(process.pid) and rig.output() == b"term\nhup\n", 0.2)


def test_the_kill_timeout_outlasts_the_agent(rig):
    rig.start_ready(TASK, "trap '' TERM; setsid /bin/sleep 900 &")
    rig.stop(TASK, "SIGTERM", SECOND // 4)
    rig.close()
    eventually(lambda: not rig.task_processes())
    assert (rig.open()[TASK].exit or rig.exit_of(TASK)) == KILLED


def test_calls_about_what_does_not_run(rig):
    rig.start("a/ended/0", "true")
    rig.exit_of("a/ended/0")
    for name in ("a/ended/0", "a/unknown/0"):
        rig.stop(name)
        with pytest.raises(DriverError, match="not running"):
            rig.run(rig.driver.signal(name, "SIGHUP"))
    with pytest.raises(DriverError, match='Did you mean "SIGHUP"'):
        rig.run(rig.driver.signal("a/ended/0", "SIGHOP"))


@pytest.mark.parametrize("ending", ["exit", "stop", "timeout"])
def test_the_whole_tree_ends_with_the_task(rig, ending):
    rig.start_ready(TASK, ESCAPING_CHILDREN + "trap '' USR1", WAIT_FOR_GO)
    eventually(lambda: len(rig.sleepers()) == 7)
    if ending == "exit":
        rig.touch("go")
    else:
        rig.stop(TASK, *(("SIGTERM", HOUR) if ending == "stop" else ("SIGUSR1", 0)))
    rig.exit_of(TASK)
    assert rig.task_processes() == []


def test_the_end_of_one_task_spares_the_children_of_another(rig):
    rig.start_ready("a/older/0", "(setsid /bin/sleep 910 >/dev/null 2>&1 &)", WAIT_FOR_GO)
    rig.start_ready(TASK, ESCAPING_CHILDREN)
    eventually(lambda: len(rig.sleepers()) == 8)
    rig.start("a/younger/0", "/bin/sleep 911 &")
    rig.touch("go")
    rig.exit_of("a/older/0")
    rig.exit_of("a/younger/0")
    assert rig.sleepers() == [f"90{number}" for number in range(1, 8)]


def test_logs_rotate_at_line_ends_and_are_complete_at_the_exit(rig):
    rig.start(TASK, "seq 3500 | xargs printf '%0999d\\n'", logs=LogConfig(max_file_size_mb=1))
    rig.exit_of(TASK)
    expected = "".join(f"{number:0999}\n" for number in range(1, 3501)).encode()
    assert rig.logs_at_exit[TASK] == len(expected)
    assert rig.output() == expected
    files = [(rig.log_folder / f"web.stdout.{index}").read_bytes() for index in range(4)]
    assert all(len(content) <= MEGABYTE and content.endswith(b"\n") for content in files)


def test_old_logs_go_and_a_restart_continues_in_the_newest(rig):
    logs = LogConfig(max_files=2, max_file_size_mb=1)
    for name, script in (
        ("a/first/0", f"head -c {3 * MEGABYTE + 5} /dev/zero | tr '\\0' x"),
        ("a/second/0", "echo again"),
    ):
        rig.start(name, script, logs=logs)
        rig.exit_of(name)
    sizes = {path.name: path.stat().st_size for path in rig.log_folder.iterdir()}
    assert sizes == {"web.stderr.0": 0, "web.stdout.2": MEGABYTE, "web.stdout.3": 11}


def test_disabled_logs_write_nothing(rig):
    rig.start(TASK, f"head -c {MEGABYTE} /dev/zero", logs=LogConfig(disabled=True))
    assert rig.exit_of(TASK).code == 0
    assert list(rig.log_folder.iterdir()) == []


def test_a_chatty_task_starves_nobody(rig):
    chatty = rig.launch("a/chatty/0", "exec yes", logs=LogConfig(max_files=1, max_file_size_mb=1))
    rig.run(rig.driver.start(msgspec.structs.replace(chatty, log_prefix=str(rig.log_folder / "chatty"))))
    rig.start("a/quiet/0", f"head -c {MEGABYTE} /dev/zero")
    assert rig.exit_of("a/quiet/0").code == 0
    assert len(rig.output()) == MEGABYTE


def execute(rig, *arguments, **options):
    """As the node does, which does not say which attempt runs."""
    return rig.execute(*arguments, task="a/web/0", **options)


def test_execute_gives_the_code_and_the_end_of_the_output(rig):
    rig.start(TASK, "exec /bin/sleep 800")
    rig.touch("here")
    result = execute(rig, "ls here; echo $NAME >&2; exit 2", environment={"NAME": "é"}).result()
    assert (result.code, sorted(result.output.splitlines())) == (2, ["here", "é"])
    assert execute(rig, "seq 100000").result().output == "".join(f"{n}\n" for n in range(1, 100001))[-4096:]
    binary = execute(rig, r"head -c 9000 /dev/zero | tr '\0' '\377'").result().output
    assert 4000 < len(binary.encode()) <= 4096


@pytest.mark.parametrize("ending", ["exit", "timeout", "cancel", "close"])
def test_execute_leaves_no_process(rig, ending):
    # In a container, an orphan with a session and an environment of its own looks like one of the task's.
    # So it does without cgroups, while an older task runs.
    is_blind = rig.kind.name == "docker" or os.geteuid() != 0
    children = ESCAPING_CHILDREN.splitlines(keepends=True)[1 : 6 if is_blind else None]
    rig.start_ready(TASK, "", "exec /bin/sleep 800")
    eventually(lambda: any(each.name() == "sleep" for each in rig.task_processes()))
    own = set(rig.task_processes())
    running = execute(rig, "".join(children) + WAIT_FOR_GO, SECOND // 2 if ending == "timeout" else HOUR)
    if ending == "timeout":
        assert running.result().code is None
        assert set(rig.task_processes()) == own
        return
    eventually(lambda: len(rig.sleepers()) == len(children))
    if ending == "exit":
        rig.touch("go")
        assert running.result().code == 0
    elif ending == "cancel":
        running.cancel()
    else:
        rig.close()
        assert isinstance(running.exception(), DriverError)
    eventually(lambda: set(rig.task_processes()) == own)


@pytest.mark.parametrize("command", [["no-such-program"], [], ["/bin/echo", "a\0b"]])
def test_execute_refuses_what_cannot_start(rig, command):
    rig.start(TASK, "exec /bin/sleep 800")
    with pytest.raises(DriverError, match=r"no-such-program|empty|null byte"):
        rig.run(rig.driver.execute(rig.launch(TASK, "true"), command, HOUR))


def test_tasks_are_found_after_the_data_folder_was_wiped(rig):
    script = (
        f"setsid /bin/sleep 900 & {WAIT_FOR_GO}; head -c {MEGABYTE} /dev/zero; : > wrote; exec /bin/sleep 901"
    )
    started = {name: rig.start(name, script) for name in ("a/web/0", "a/" + "w" * 250 + "/0")}
    eventually(lambda: len(rig.sleepers()) == 2)
    rig.close()
    eventually(lambda: shutil.rmtree(rig.folder.parent) is None)  # A file may be written there meanwhile.
    eventually(lambda: not processes_in(rig.folder))
    rig.touch("go")
    assert rig.open() == started
    eventually(lambda: rig.sleepers() == ["900", "900", "901", "901"])
    for name in started:
        rig.stop(name, "SIGTERM")
        rig.exit_of(name)
    assert rig.task_processes() == []


def test_another_nodes_tasks_are_left_alone(rig, driver, tmp_path):
    with opened_rig(tmp_path / "other", driver) as other:
        # Containers have their task's name, which an engine gives out once.
        theirs = other.start("b/web/0" if driver.name == "docker" else "a/web/0", "exec /bin/sleep 900")
        rig.close()
        shutil.rmtree(rig.folder.parent, ignore_errors=True)
        assert rig.open() == {}
        assert rig.start("a/web/0", "exec /bin/sleep 900").pid != theirs.pid
        os.kill(rig.start("a/web/0", "").pid, signal.SIGKILL)
        assert rig.exit_of("a/web/0") == KILLED
        assert Path(f"/proc/{theirs.pid}").exists()
        assert other.exits == {}


async def converse(rig, script, terminal=None, typed=b"", task=TASK):
    """What a console's command writes to each stream, and its exit."""
    written = {"stdout": b"", "stderr": b""}
    launch = rig.launch(task, "true", environment={"COLOR": "teal"})
    async with rig.driver.open_console(launch, ["/bin/sh", "-c", script], terminal) as console:
        await console.write(typed)
        await console.close_input()
        while not isinstance(output := await console.read(), Exit):
            written[output.stream] += output.data
    return written["stdout"], written["stderr"], output


def test_a_console_has_pipes_or_a_terminal_and_leaks_no_descriptor(rig):
    with pytest.raises(DriverError, match="not running"):
        rig.run(converse(rig, "true"))
    rig.start(TASK, "exec /bin/sleep 900")
    script = "cat; echo $COLOR >&2; test -t 0 && stty size; exit 3"
    piped = rig.run(converse(rig, script, typed=b"in\n"))
    assert piped == (b"in\n", b"teal\n", Exit(code=3))
    seen = rig.run(converse(rig, script, TerminalSize(height=5, width=7), b"in\n"))
    assert seen == (b"in\r\nin\r\nteal\r\n5 7\r\n", b"", Exit(code=3))
    assert rig.run(converse(rig, "exec ls /proc/self/fd"))[0].split() == [b"0", b"1", b"2", b"3"]


@pytest.mark.parametrize("end", ["the caller leaves", "the task ends"])
def test_a_consoles_whole_tree_is_killed(rig, end):
    rig.start(TASK, "exec /bin/sleep 800")
    talk = rig.submit(converse(rig, "/bin/sleep 901 & (setsid /bin/sleep 902 &); exec /bin/sleep 903"))
    eventually(lambda: rig.sleepers() == ["901", "902", "903"])
    if end == "the caller leaves":
        talk.cancel()
        eventually(lambda: not rig.sleepers())
        assert not rig.exits
    else:
        rig.stop(TASK)
        with pytest.raises(DriverError, match="the task has ended"):
            talk.result(60)
        assert not rig.sleepers()


def test_a_tasks_whole_tree_is_measured_and_no_other(rig):
    rig.start_ready("a/idle/0", "", "exec /bin/sleep 900")
    greedy = f"kept=$(yes | head -c {8 * MEGABYTE}); while :; do :; done"
    rig.start("a/busy/0", f"(setsid sh -c '{greedy}' &); /bin/sleep 901 & exec /bin/sleep 902")
    eventually(lambda: rig.sleepers() == ["900", "901", "902"])

    def shows_the_orphans_work():
        readings = rig.run(rig.driver.measure(["a/idle/0", "a/busy/0", "a/unknown/0"]))
        assert readings.keys() == {"a/idle/0", "a/busy/0"}
        assert readings["a/busy/0"].resident - 6 * MEGABYTE > readings["a/idle/0"].resident > 0
        return readings["a/busy/0"].cpu.user > readings["a/idle/0"].cpu.user + SECOND // 20

    eventually(shows_the_orphans_work)
