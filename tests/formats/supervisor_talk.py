"""Records what an agent and its supervisor say: `python -m tests.formats.supervisor_talk > FILE`."""

import json
import re
import sys
import tempfile
import typing
from pathlib import Path

import pytest

from muster.drivers.supervisor import client, console, launcher, protocol
from tests.harness.waiting import eventually
from tests.unit.drivers.rig import opened_rig

_SHAPES = (protocol.Program, protocol.User, protocol.Limits, protocol.Jail, protocol.Layer)


def record(root):
    """Each distinct message with who sent it, without what differs from run to run."""
    said = []

    def encode(message):
        said.append(("agent", message))
        return protocol.encode(message)

    def decode(line):
        said.append(("supervisor", message := protocol.decode(line)))
        return message

    with pytest.MonkeyPatch.context() as patch:
        for module in (client, console, launcher):
            patch.setattr(module, "encode", encode)
            patch.setattr(module, "decode", decode)
        with opened_rig(root) as rig:
            _make_every_call(rig)
    # What an isolated task adds depends on the machine, so only its fields are kept.
    said += [("fields", {each.__name__: list(typing.get_type_hints(each))}) for each in _SHAPES]
    lines = (f"{who}\t{json.dumps(message)}".replace(str(root), "/data") for who, message in said)
    return list(dict.fromkeys(re.sub(r'"(pid|started)": \d+', r'"\1": 1', each) for each in lines))


def _make_every_call(rig):
    rig.start_ready("task", "trap '' HUP", then="exec sleep 900")
    rig.run(rig.driver.signal("task", "SIGHUP"))
    assert rig.execute("echo é; exit 2").result().code == 2
    running = rig.execute(": > begun; exec sleep 901")
    eventually((rig.work_folder / "begun").exists)
    running.cancel()
    eventually(lambda: rig.sleepers() == ["900"])
    assert rig.console_code("exit 5") == 5
    rig.close()
    assert list(rig.open()) == ["task"]
    rig.stop("task", "SIGTERM")
    assert rig.exit_of("task").code == 143
    rig.run(rig.driver.forget("task"))
    rig.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.stdout.writelines(f"{line}\n" for line in record(Path(folder)))
