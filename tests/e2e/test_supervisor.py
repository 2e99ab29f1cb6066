"""The supervisor's own promises: about its death, its records, and hosts that offer less."""

import json
import os
import random
import resource
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

import muster
from muster.drivers.driver import DriverError
from muster.drivers.supervisor import linux
from muster.drivers.supervisor.protocol import PROTOCOL_VERSION
from muster.model.process import Exit
from tests.harness.processes import processes_in
from tests.harness.programs import ROOT, require, unavailable
from tests.harness.waiting import consistently, eventually
from tests.unit.drivers.rig import HOUR, SECOND, cgroup_of, is_running, opened_rig

WAIT_FOR_GO = "until [ -e go ]; do sleep 0.01; done"
NOBODY = 65534

# A real agent process. It starts a task, and then runs a command for ever.
AGENT = """
import asyncio, pathlib, sys
from muster.drivers.exec.settings import ExecSettings
from muster.drivers.supervised import Supervised
from muster.model.process import Launch
from muster.model.task import LogConfig

async def main(folder, task_folder):
    driver = Supervised(pathlib.Path(folder).parent, ExecSettings())
    await driver.open(print)
    launch = Launch(process_id="task", config={"command": "/bin/sleep", "args": ["900"]}, environment={},
                    task_folder=task_folder, log_prefix=task_folder + "/log", log_config=LogConfig())
    await driver.start(launch)
    await driver.execute(launch, ["/bin/sh", "-c", "setsid sleep 901 & exec sleep 902"], 10**13)

asyncio.run(main(*sys.argv[1:]))
"""

# Runs a command for which clone3 and pidfds do not exist, as on an old kernel or in a strict container.
WITHOUT_NEW_SYSTEM_CALLS = """
import ctypes, errno, os, struct, sys
rules = [(0x20, 0, 0, 0), (0x15, 3, 0, 424), (0x15, 2, 0, 434), (0x15, 1, 0, 435),
         (0x06, 0, 0, 0x7FFF0000), (0x06, 0, 0, 0x50000 | errno.ENOSYS)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in rules))
libc = ctypes.CDLL(None)
assert libc.prctl(38, 1, 0, 0, 0) == 0
assert libc.prctl(22, 2, struct.pack("HP", len(rules), ctypes.addressof(code)), 0, 0) == 0
os.execv(sys.argv[1], sys.argv[1:])
"""


@pytest.fixture
def rig(tmp_path):
    with opened_rig(tmp_path) as rig:
        yield rig


@contextmanager
def agent_process(rig, *wrapper, **options):
    rig.close()
    command = [*wrapper, sys.executable, "-c", AGENT, rig.folder, rig.task_folder]
    with subprocess.Popen(command, start_new_session=True, stderr=subprocess.DEVNULL, **options) as agent:
        try:
            eventually(lambda: rig.sleepers() == ["900", "901", "902"])
            yield agent
        finally:
            agent.kill()


def require_root():
    if os.geteuid() != 0:
        unavailable("this test needs root")


def kernel_keeps_exit_codes():
    try:
        os.close(linux.pidfd_open(os.getpid()))
    except OSError:
        return False
    return tuple(map(int, os.uname().release.split(".")[:2])) >= (6, 15)


def assert_adopted_exit(ended, code):
    assert ended.code == code or (ended.code == -1 and ended.message and not kernel_keeps_exit_codes())


def rewrite_record(rig, **changes):
    (path,) = rig.folder.glob("*.record")
    path.write_text(json.dumps({**json.loads(path.read_text().splitlines()[-1]), **changes}))
    return path


def test_a_task_starts_clean_whatever_the_agent_inherited(rig):
    def spoil():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
        resource.setrlimit(resource.RLIMIT_NOFILE, (200, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))

    with (
        (rig.root / "stray").open("w") as stray,
        agent_process(rig, preexec_fn=spoil, pass_fds=[stray.fileno()]),
    ):
        pid = rig.open()["task"].pid
        status = dict(line.split(":\t") for line in Path(f"/proc/{pid}/status").read_text().splitlines())
        reserved_by_libc = 0b11 << 31
        assert (int(status["SigIgn"], 16) & ~reserved_by_libc, int(status["SigBlk"], 16)) == (0, 0)
        # While it loads its libraries, it has one more.
        eventually(lambda: sorted(path.name for path in Path(f"/proc/{pid}/fd").iterdir()) == ["0", "1", "2"])
        assert Path(f"/proc/{pid}/fd/0").readlink() == Path(os.devnull)
        assert (os.getsid(pid), psutil.Process(pid).ppid()) == (pid, rig.supervisor())
        soft, hard = resource.prlimit(pid, resource.RLIMIT_NOFILE)
        assert soft == 200
        assert resource.prlimit(rig.supervisor(), resource.RLIMIT_NOFILE) == (hard, hard)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_the_agents_death_ends_its_commands_and_nothing_else(rig, number):
    with agent_process(rig) as agent:
        supervisor = rig.supervisor()
        os.killpg(agent.pid, number)
        eventually(lambda: rig.sleepers() == ["900"])
    assert rig.open()["task"].exit is None
    assert rig.supervisor() == supervisor


def test_commands_left_by_a_dead_agent_and_supervisor_are_killed(rig):
    with agent_process(rig) as agent:
        os.kill(rig.supervisor(), signal.SIGSTOP)
        agent.kill()
    rig.kill_supervisor()
    eventually(lambda: "902" not in rig.sleepers())
    assert list(rig.open()) == ["task"]
    assert rig.sleepers() == ["900"]


def test_the_package_can_be_removed_under_it(rig, tmp_path):
    copy = tmp_path / "site"
    shutil.copytree(Path(muster.__file__).parent, copy / "muster")
    with agent_process(rig, env={**os.environ, "PYTHONPATH": str(copy)}):
        supervisor = rig.supervisor()
        assert psutil.Process(supervisor).environ()["PYTHONPATH"] == str(copy)
        shutil.rmtree(copy)
    rig.open()
    rig.start("other", "echo é; exit 3", environment={"PYTHONHOME": "/nowhere"})
    assert rig.exit_of("other").code == 3
    assert rig.execute("echo é").result().output == "é\n"
    assert rig.supervisor() == supervisor


def test_a_long_folder_and_several_openers_give_one_supervisor(tmp_path):
    with opened_rig(tmp_path / ("é" * 100) / ("x" * 200)) as rig:
        rig.close()
        drivers = [rig.kind.driver(rig.folder.parent) for _ in range(3)]
        for opening in [rig.submit(driver.open(print)) for driver in drivers]:
            assert opening.result() == []
        eventually(lambda: len(processes_in(rig.folder)) == 1)
        assert rig.folder.stat().st_mode & 0o777 == 0o700
        for driver in drivers:
            rig.run(driver.close())
        assert processes_in(rig.folder) == []


def test_a_successor_resumes_logs_and_reads_the_exit_code(rig):
    process = rig.start_ready("task", "echo before; setsid sleep 900 &", f"{WAIT_FOR_GO}; seq 50000; exit 9")
    rig.kill_supervisor()
    eventually(rig.supervisor)  # With no call to prompt it.
    assert is_running(process.pid)
    rig.touch("go")
    assert_adopted_exit(rig.exit_of("task"), 9)
    assert rig.output().split() == [b"before", *(b"%d" % number for number in range(1, 50001))]
    assert rig.task_processes() == []


def test_a_successor_keeps_the_kill_deadline(rig):
    rig.start_ready("task", "trap 'echo term' TERM")
    rig.stop("task", "SIGTERM", SECOND)
    rig.crash()
    before = rig.open()["task"]
    rig.stop("task", "SIGTERM", HOUR)
    assert_adopted_exit(before.exit or rig.exit_of("task"), 137)
    assert rig.output() in (b"term\n", b"")  # A starved shell is killed before it gets to its trap.


def test_an_exit_between_two_supervisors_keeps_its_code_and_output(rig):
    process = rig.start("task", f"{WAIT_FOR_GO}; echo last; exit 9")
    os.kill(rig.supervisor(), signal.SIGSTOP)
    rig.touch("go")
    eventually(lambda: not is_running(process.pid))
    rig.kill_supervisor()
    assert_adopted_exit(rig.exit_of("task"), 9)
    assert rig.output() == b"last\n"


def test_a_task_that_ended_unseen_is_reported_and_its_tree_killed(rig):
    process = rig.start_ready("task", "setsid sleep 900 &", f"{WAIT_FOR_GO}; exit 9")
    rig.crash()
    rig.touch("go")
    eventually(lambda: not is_running(process.pid))
    ended = rig.open()["task"].exit
    # It is 9 if init has not reaped the zombie yet.
    assert ended == Exit(code=9) or (ended.code == -1 and "supervisor was away" in ended.message)
    assert rig.task_processes() == []


def test_a_command_is_run_again_by_the_successor(rig):
    running = rig.execute("if [ -e go ]; then echo done; else setsid sleep 900 & wait; fi")
    eventually(rig.sleepers)
    rig.touch("go")
    rig.kill_supervisor()
    assert running.result().output == "done\n"
    assert rig.task_processes() == []


@pytest.mark.parametrize("seed", range(3))
def test_kill_9_at_random_moments_neither_kills_nor_doubles_a_task(rig, seed):
    chance = random.Random(seed)
    names = [f"task{number}" for number in range(60)]

    def under_fire(calls, busy_seconds):
        futures = [rig.submit(call) for call in calls]
        for _ in range(6):
            if all(future.done() for future in futures):
                break
            victim = eventually(rig.supervisor, interval=0.001)
            time.sleep(chance.uniform(0, busy_seconds))
            with suppress(ProcessLookupError):
                os.kill(victim, signal.SIGKILL)
            eventually(lambda victim=victim: not is_running(victim), interval=0.001)
        return [future.result() for future in futures]

    launches = [rig.launch(name, f"echo {name} >> starts; exec sleep 900") for name in names]
    started = under_fire(map(rig.driver.start, launches), 0.06)
    eventually(lambda: len(rig.sleepers()) >= len(names))
    assert sorted((rig.task_folder / "starts").read_text().split()) == sorted(names)
    assert {process.pid for process in rig.task_processes()} == {process.pid for process in started}
    assert rig.exits == {}
    rig.cgroups.update(cgroup_of(process.pid) for process in started)

    under_fire((rig.driver.stop(name, "SIGTERM", HOUR) for name in names), 0.03)
    for name in names:
        assert_adopted_exit(rig.exit_of(name), 143)
    assert rig.task_processes() == []
    under_fire(map(rig.driver.forget, names), 0.01)
    rig.close()
    assert sorted(path.name for path in rig.folder.iterdir()) == ["crashes.log", "lock"]


@pytest.mark.parametrize(
    "content", [b"", b'\n{"version": 1, "id": "ta', bytes(100), b'{"version": 1}', b"[" * 9000], ids=len
)
def test_a_damaged_record_costs_no_task(rig, content):
    rig.start("ended", "true")
    rig.exit_of("ended")
    running = rig.start_ready("running", "")
    rig.crash()
    for path in rig.folder.glob("*.record"):
        path.write_bytes(content)
    processes = rig.open()
    assert processes["running"] == running
    assert processes["ended"].exit == Exit(code=-1, message="the task has ended, and its record is damaged")


@pytest.mark.parametrize("differs", ["boot_id", "started"])
def test_a_stranger_with_a_tasks_pid_is_left_alone(rig, differs):
    rig.start("task", "true")
    rig.exit_of("task")
    rig.close()
    with subprocess.Popen(["sleep", "900"], start_new_session=True) as stranger:
        try:
            started = int(Path(f"/proc/{stranger.pid}/stat").read_text().split()[21])
            change = {"boot_id": "an earlier one"} if differs == "boot_id" else {"started": started - 1}
            rewrite_record(
                rig,
                **{"pid": stranger.pid, "started": started, "wait_status": None, "kill_at_ns": 0, **change},
            )
            ended = rig.open()["task"].exit
            assert ended.code == -1
            assert ("machine restarted" if differs == "boot_id" else "supervisor was away") in ended.message
            rig.stop("task", "SIGKILL", 0)
            consistently(lambda: stranger.poll() is None, 0.1)
        finally:
            stranger.kill()


def test_a_newer_record_is_refused_and_kept(rig):
    rig.start("task", "true")
    rig.exit_of("task")
    rig.close()
    path = rewrite_record(rig, version=2)
    before = path.read_bytes()
    with pytest.raises(DriverError, match="has format version 2, and this Muster reads 1"):
        rig.open()
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("line", "error"),
    [(b'{"version": 99}', "speaks protocol version 1 and the agent version 99"), (b"\xff", "cannot be read")],
)
def test_the_supervisor_refuses_another_protocol(rig, monkeypatch, line, error):
    supervisor = rig.supervisor()
    monkeypatch.chdir(rig.folder)
    with socket.socket(socket.AF_UNIX) as peer:
        peer.connect("socket")
        monkeypatch.undo()
        peer.sendall(line + b"\n")
        with peer.makefile() as answers:
            assert error in json.loads(answers.read())["error"]
    assert rig.execute("true").result().code == 0
    assert rig.supervisor() == supervisor


def test_the_agent_refuses_a_supervisor_two_versions_behind_until_that_is_ended(rig, monkeypatch):
    process = rig.start_ready("task", "")
    rig.close()
    monkeypatch.setattr("muster.drivers.supervisor.launcher.PROTOCOL_VERSION", PROTOCOL_VERSION + 2)
    refusal = f"process {rig.supervisor()} .* version 1 and the agent version 3; .* end the supervisor"
    with pytest.raises(DriverError, match=refusal):
        rig.open()
    monkeypatch.undo()
    os.kill(rig.supervisor(), signal.SIGTERM)
    assert rig.open()["task"] == process


def assert_it_serves(rig):
    supervisor = rig.supervisor()
    assert list(rig.open()) == ["task"]
    rig.start("other", "exit 3")
    assert (rig.exit_of("other").code, rig.console_code("exit 5"), rig.supervisor()) == (3, 5, supervisor)


def test_an_agent_works_with_a_supervisor_one_version_behind(rig, monkeypatch):
    rig.start_ready("task", "")
    rig.close()
    monkeypatch.setattr("muster.drivers.supervisor.launcher.PROTOCOL_VERSION", PROTOCOL_VERSION + 1)
    assert_it_serves(rig)


@pytest.mark.lengthy
@pytest.mark.parametrize("ahead", [1, 2])
def test_an_agent_works_with_a_supervisor_one_version_ahead_and_no_more(rig, tmp_path, ahead):
    copy = shutil.copytree(Path(muster.__file__).parent, tmp_path / "site/muster")
    with (copy / "drivers/supervisor/protocol.py").open("a") as protocol:
        protocol.write(f"PROTOCOL_VERSION += {ahead}\n")
    with agent_process(rig, env={**os.environ, "PYTHONPATH": str(copy.parent)}):
        pass
    if ahead == 1:
        assert_it_serves(rig)
    else:
        with pytest.raises(DriverError, match="version 3 and the agent version 1"):
            rig.open()


def test_a_folder_wiped_under_an_open_driver_costs_no_task(rig):
    process = rig.start_ready("task", "")
    old = rig.supervisor()
    shutil.rmtree(rig.folder)
    rig.start("new", "exit 4")
    assert rig.exit_of("new").code == 4
    eventually(lambda: not is_running(old))
    assert is_running(process.pid)
    rig.stop("task", "SIGTERM")
    assert_adopted_exit(rig.exit_of("task"), 143)


def test_a_task_that_overwrote_its_environment_is_found_after_a_wipe(rig):
    process = rig.start("a/web/0", "exec env -i /bin/sleep 900")
    eventually(rig.sleepers)
    rig.crash()
    shutil.rmtree(rig.folder)
    assert rig.open() == {"a/web/0": process}


def test_an_agent_that_is_a_task_keeps_its_own_tasks(rig, tmp_path):
    inner = [sys.executable, "-c", AGENT, str(tmp_path / "inner"), str(rig.task_folder)]
    process = rig.start("outer", "", command=inner[0], args=inner[1:])
    eventually(lambda: rig.sleepers() == ["900", "901", "902"])
    rig.close()
    shutil.rmtree(rig.folder)
    eventually(lambda: not processes_in(rig.folder))
    assert rig.open() == {"outer": process}
    assert rig.sleepers() == ["900", "901", "902"]
    rig.stop("outer", "SIGKILL")
    rig.exit_of("outer")
    assert rig.task_processes() + processes_in(tmp_path / "inner") == []


def test_a_low_descriptor_limit_refuses_starts_and_loses_no_task(rig):
    with agent_process(rig, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))):
        rig.open()
        with pytest.raises(DriverError, match="limit of 64 open files"):
            for number in range(10):
                rig.start(f"task{number}", "exec sleep 903")
    rig.stop("task0")
    assert rig.exit_of("task0").signal == signal.SIGINT


def test_as_root_a_cgroup_holds_what_bears_no_mark(rig):
    require_root()
    process = rig.start_ready(
        "task", "", "exec env -i /bin/sh -c '(setsid /bin/sleep 900 &) >&- 2>&-; exec /bin/sleep 901'"
    )
    if not cgroup_of(process.pid):
        unavailable("this test needs a writable cgroup v2 tree")
    eventually(lambda: rig.sleepers() == ["900", "901"])
    rig.crash()
    shutil.rmtree(rig.folder)
    assert rig.open() == {"task": process}
    rig.stop("task")
    rig.exit_of("task")
    assert rig.task_processes() == []


def test_as_root_a_full_disk_drops_output_and_harms_no_task(tmp_path):
    require_root()
    if subprocess.run([require("mount"), "-t", "tmpfs", "-o", "size=256k", "tmpfs", tmp_path]).returncode:
        unavailable("this test needs to mount a tmpfs")
    try:
        with opened_rig(tmp_path) as rig:
            rig.start("task", f"head -c 5000000 /dev/zero; : > wrote; {WAIT_FOR_GO}; echo again; exit 6")
            eventually((rig.task_folder / "wrote").exists)
            with pytest.raises(DriverError, match="No space left"):
                rig.start("unrecorded", "exec sleep 900")
            rig.kill_supervisor()
            assert rig.execute("true").result().code == 0
            (rig.log_folder / "web.stdout.0").unlink()
            rig.touch("go")
            assert_adopted_exit(rig.exit_of("task"), 6)
            assert rig.output().endswith(b"again\n")
            assert rig.task_processes() == []
    finally:
        subprocess.run([require("umount"), "--lazy", tmp_path], check=True)


def run_suite_again(wrapper, folder, selection):
    files = [Path(__file__), Path(__file__).with_name("test_driver_contract.py")]
    command = [sys.executable, "-B", "-m", "pytest", "-qx", "-pno:cacheprovider", f"--basetemp={folder}/run"]
    result = subprocess.run(
        [
            *wrapper,
            *command,
            "-m",
            "not lengthy",
            "-k",
            f"not as_root and not suite and ({selection})",
            *files,
        ],
        cwd=ROOT,
        env={**os.environ, "HOME": str(folder)},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.lengthy
def test_the_suite_passes_without_root_and_so_without_cgroups():
    require_root()
    # The one capability lets it read an interpreter in root's home. It allows no write.
    user = [f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    reading = ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
    with tempfile.TemporaryDirectory() as folder:
        os.chown(folder, NOBODY, NOBODY)
        run_suite_again([require("setpriv"), *user, *reading], folder, "not log and not protocol")


@pytest.mark.lengthy
def test_the_suite_passes_without_clone3_and_pidfds(tmp_path):
    selection = "tree or successor or wiped or stranger or (random_moments and 0)"
    run_suite_again([sys.executable, "-c", WITHOUT_NEW_SYSTEM_CALLS], tmp_path, selection)
