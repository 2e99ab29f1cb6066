"""What raw_exec makes of its config."""

import shutil
from pathlib import Path

import psutil
import pytest

from muster.drivers.driver import DriverError
from muster.model.process import Exit
from tests.harness.waiting import eventually
from tests.unit.drivers.rig import opened_rig


@pytest.fixture
def rig(tmp_path):
    with opened_rig(tmp_path) as rig:
        yield rig


def test_the_command_is_looked_for_in_local_then_the_task_folder_then_path(rig, tmp_path):
    folders = [rig.task_folder / "local", rig.task_folder, tmp_path]
    for code, folder in enumerate(folders):
        (folder / "tool").write_text(f"#!/bin/sh\nexit {code}\n")
    (tmp_path / "tool").chmod(0o755)  # The other two are as a template leaves them.
    for code, folder in enumerate(folders):
        rig.start(f"task{code}", "", command="tool", environment={"PATH": f"/nowhere:{tmp_path}"})
        assert rig.exit_of(f"task{code}") == Exit(code=code)
        (folder / "tool").unlink()
    assert rig.start("task0", "", command="tool").exit == Exit(code=0)


def test_a_file_of_the_host_is_not_made_executable(rig, tmp_path):
    outside = tmp_path / "outside"
    outside.write_text("#!/bin/sh\n")
    (rig.task_folder / "link").symlink_to(outside)
    for command in (str(outside), "link"):
        with pytest.raises(DriverError, match=r"cannot run .*: Permission denied"):
            rig.start("task", "", command=command)


def test_folder_arguments_oom_score_and_default_signal(rig):
    plain = rig.start("plain", "exec sleep 900")
    assert psutil.Process(plain.pid).cwd() == str(rig.task_folder)
    local = rig.task_folder / "local"
    tuned = rig.start("tuned", "", command="sleep", args=[900], work_dir=str(local), oom_score_adj=500)
    assert psutil.Process(tuned.pid).cwd() == str(local)
    assert Path(f"/proc/{tuned.pid}/oom_score_adj").read_text() == "500\n"
    eventually(lambda: rig.sleepers() == ["900", "900"])  # A shell may lose a signal in its exec.
    for name, signal in (("plain", ""), ("tuned", "SIGINFO")):
        rig.stop(name, signal)
        assert rig.exit_of(name) == Exit(code=130, signal=2)


def test_bad_configs_name_the_cause_and_leave_nothing(rig):
    (rig.task_folder / "garbage").write_bytes(b"\1\2\3")
    for options, cause in [
        ({"command": None}, "missing required field `command`"),
        ({"command": ""}, "the command is empty"),
        ({"command": "local"}, "cannot find the command 'local'"),
        ({"command": "a\0b"}, "cannot find the command"),
        ({"command": "garbage"}, "Exec format error"),
        ({"args": "-l"}, r"Expected `array`.*args"),
        ({"args": ["x" * 200_000]}, "Argument list too long"),
        ({"args": ["x" * 9_000_000]}, "take more than 8388608 bytes"),
        ({"args": ["\ud800"]}, "surrogates"),
        ({"environment": {"A=B": "c"}}, "environment variable name"),
        ({"work_dir": "local"}, "must be an absolute path"),
        ({"work_dir": "/nowhere"}, "cannot enter the folder '/nowhere': No such file"),
        ({"oom_score_adj": -1}, r">= 0.*oom_score_adj"),
        ({"comand": "x"}, "unknown field `comand`"),
    ]:
        with pytest.raises(DriverError, match=cause):
            rig.start("task", "", **options)
    assert sorted(path.name for path in rig.folder.iterdir()) == ["crashes.log", "lock", "socket"]
    assert rig.exits == {}


def test_logs_follow_no_link_and_need_no_folder(rig, tmp_path):
    target = tmp_path / "precious"
    target.write_text("kept")
    (rig.log_folder / "web.stdout.0").symlink_to(target)
    rig.start("linked", "seq 100000")
    assert rig.exit_of("linked").code == 0
    assert target.read_text() == "kept"
    shutil.rmtree(rig.log_folder)
    rig.start("homeless", "seq 100000")
    assert rig.exit_of("homeless").code == 0


def test_a_folder_that_cannot_be_made_is_named(rig):
    rig.close()
    shutil.rmtree(rig.folder)
    rig.folder.touch()
    with pytest.raises(DriverError, match=f"{rig.folder}: Not a directory"):
        rig.open()
