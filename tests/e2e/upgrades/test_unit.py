"""The systemd unit, as systemd reads it."""

import configparser
import os
import re
import subprocess
import sys

import pytest

from tests.harness.programs import MUSTER, ROOT, require

SHIPPED = (ROOT / "packaging/muster.service").read_text()
# They give the agent a mount namespace, remove a folder, or stop it along with another unit.
HARMFUL = re.compile(
    r"(?m)^(Private|Protect|Bind|Root|Mount|Temporary|Dynamic|Runtime|Require|PartOf|ExecStop|\w+Paths)\w*="
)


def printed(*arguments):
    return subprocess.run([MUSTER, "operator", "unit", *arguments], capture_output=True, text=True)


def verify(folder, unit):
    """What systemd has to say. It ignores a bad setting with a warning, and then still exits with 0."""
    (path := folder / "muster.service").write_text(unit)
    command = [require("systemd-analyze"), "verify", "--man=no", "--recursive-errors=no", path]
    environment = {**os.environ, "SYSTEMD_LOG_LEVEL": "warning"}
    result = subprocess.run(command, capture_output=True, text=True, env=environment)
    return result.returncode, result.stdout + result.stderr


def test_the_unit_leaves_tasks_alone():
    unit = configparser.ConfigParser(interpolation=None)
    unit.read_string(SHIPPED)
    settings = [unit["Service"][key] for key in ("KillMode", "OOMPolicy", "Delegate", "TasksMax", "Restart")]
    assert settings == ["process", "continue", "yes", "infinity", "always"]
    assert set(unit["Unit"]["After"].split()) == {"network-online.target", "docker.service"}
    assert not HARMFUL.search(SHIPPED)


@pytest.mark.lengthy
def test_systemd_takes_the_printed_unit_which_is_the_shipped_one_with_other_paths(tmp_path):
    unit = printed("-config", '/etc/Zoë\'s "100%" $HOME\\', "-config", "/etc/more").stdout
    assert verify(tmp_path, unit) == (0, "")
    (start,) = set(unit.splitlines()) - set(SHIPPED.splitlines())
    assert start.endswith(r""" agent -config "/etc/Zoë's \"100%%\" $$HOME\\" -config /etc/more""")
    assert sys.prefix in start


@pytest.mark.lengthy
@pytest.mark.parametrize(
    ("right", "wrong", "complaint"),
    [
        ("KillMode=process", "KillMode=proces", "kill mode"),
        ("OOMPolicy=", "OomPolicy=", "OomPolicy"),
        (MUSTER, "/nowhere/muster", "not executable"),
    ],
    ids=["a value", "a key", "the program"],
)
def test_systemd_notices_a_mistake(tmp_path, right, wrong, complaint):
    unit = SHIPPED.replace("/usr/local/bin/muster", MUSTER)
    assert complaint in verify(tmp_path, unit.replace(right, wrong))[1]


def test_a_path_cannot_add_a_line_to_the_unit():
    result = printed("-config", "/etc/a\nKillMode=mixed")
    assert (result.returncode, result.stdout) == (1, "")
    assert "not printable" in result.stderr
