"""The agent may die at any write, and the engine then sends everything again."""

import itertools
import os

import pytest

from muster.drivers.docker import log_files
from muster.drivers.docker.log_files import LogFiles
from muster.model.task import LogConfig

# Pieces of one line share a time, and a batch may end among them.
MESSAGES = [(f"time {number // 3}", b"%d" % number * 300_000 + b"\n") for number in range(10)]
EVERYTHING = b"".join(content for _, content in MESSAGES)


class DeathError(Exception):
    pass


def copy(folder, max_files=10, batch=2):
    (folder / "alloc/logs").mkdir(parents=True, exist_ok=True)
    config = LogConfig(max_files=max_files, max_file_size_mb=1)
    files = LogFiles(str(folder / "alloc/logs/web"), "stdout", config, folder)
    files.rewind()
    for start in range(0, len(MESSAGES), batch):
        files.take(some := MESSAGES[start : start + batch], some[-1][0])


def written(folder):
    return b"".join(each.read_bytes() for each in sorted((folder / "alloc/logs").iterdir()))


@pytest.mark.parametrize("max_files", [1, 10])
def test_a_death_at_any_write_loses_and_doubles_nothing(tmp_path, monkeypatch, max_files):
    expected, write = EVERYTHING[(2 << 20) * (max_files == 1) :], os.write
    for fatal in itertools.count():
        writes = itertools.count()

        def dying(file, data, writes=writes, fatal=fatal):
            if next(writes) != fatal:
                return write(file, data)
            write(file, data[: len(data) // 2] if len(data) > 4096 else b"")
            raise DeathError

        with monkeypatch.context() as patch:
            patch.setattr(log_files.os, "write", dying)
            try:
                copy(folder := tmp_path / str(fatal), max_files)
                break
            except DeathError:
                pass
        copy(folder, max_files, batch=3)
        assert written(folder) == expected
    assert fatal > 10


def test_a_link_in_the_logs_place_is_not_written_through(tmp_path):
    (tmp_path / "alloc/logs").mkdir(parents=True)
    (target := tmp_path / "precious").write_text("kept")
    (tmp_path / "alloc/logs/web.stdout.0").symlink_to(target)
    copy(tmp_path)
    assert target.read_text() == "kept"
