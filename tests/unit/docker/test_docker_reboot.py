"""Which of the records that an agent finds are of containers that a reboot has ended."""

import asyncio
import os
from types import SimpleNamespace

import pytest

from muster.drivers.docker import fleet
from muster.drivers.docker.records import Record, Records
from muster.drivers.docker.settings import DockerSettings
from muster.host.fingerprint import boot_id

CASES = {
    "this boot": (boot_id(), "gone", "old", False),
    "another boot": ("other", "gone", "new", True),
    "no id, and a reboot": ("", "gone", "old", True),
    "no id, and an exit whose code the engine has": ("", "gone", "new", False),
    "no id, and a clock that was set": ("", "alive", "old", False),
    "no id, and an engine elsewhere": ("", "unseen", "old", False),
}


@pytest.mark.parametrize(("boot", "process", "age", "is_lost"), CASES.values(), ids=CASES)
def test_a_container_is_lost_only_to_a_reboot(tmp_path, monkeypatch, boot, process, age, is_lost):
    monkeypatch.setattr(fleet, "is_inside", lambda *_: process == "alive")
    monkeypatch.setattr(fleet, "kill_commands", lambda *_: None)
    records = Records(tmp_path)
    records.save(Record(process_id="a/b/0", boot_id=boot, container_id="c", is_local=process != "unseen"))
    if age == "old":
        os.utime(records.folder("a/b/0") / "record", (0, 0))
    found = fleet.Fleet(tmp_path, DockerSettings(), SimpleNamespace(spawn=lambda work: work.close()), None)
    asyncio.run(found.restore())
    assert bool(found.find("a/b/0").record.exit) == is_lost
