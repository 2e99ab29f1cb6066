"""Archives, honest and hostile, and where their files end up."""

import gzip
import os
import pwd
import stat
import tarfile

import pytest

from tests.harness.artifacts import entry, files_in, link, tar, zipped

LIMITS = {"decompression_size_limit": 1000, "decompression_file_count_limit": 4}


@pytest.fixture
def outside(tmp_path):
    (folder := tmp_path / "outside").mkdir()
    (folder / "kept").write_bytes(b"kept")
    yield folder
    assert files_in(folder) == {"kept": b"kept"}


HOSTILE = {
    "parent": (lambda _: [entry("../../outside/kept", b"x")], "leads out"),
    "absolute": (lambda outside: [entry(f"{outside}/kept", b"x")], "leads out"),
    "through link": (lambda outside: [link("a", outside), entry("a/kept", b"x")], "behind a link"),
    "link in link": (lambda outside: [link("a", outside), link("a/kept", "x")], "behind a link"),
    "absolute link": (lambda outside: [link("a", outside)], "leads out"),
    "chain": (lambda _: [link("a", "."), link("b", "a/..")], "leads out"),
    "out and back": (lambda _: [link("a", "../tree/first")], "leads out"),
    "hard link": (lambda outside: [link("a", outside / "kept", tarfile.LNKTYPE)], "leads out"),
    "hard via soft": (
        lambda outside: [link("a", outside), link("b", "a/kept", tarfile.LNKTYPE)],
        "hard link",
    ),
    "device": (lambda _: [entry("a", type=tarfile.CHRTYPE, devmajor=1, devminor=3)], "special file"),
    "fifo": (lambda _: [entry("a", type=tarfile.FIFOTYPE)], "special file"),
    "large": (lambda _: [entry("a", bytes(600)), link("b", "a", tarfile.LNKTYPE)], "more than 1000 bytes"),
    "many": (lambda _: [entry(name) for name in "abcd"], "more than 4 files"),
    "deep": (lambda _: [entry("a/" * 101 + "b")], "100 deep"),
}


@pytest.mark.parametrize("name", HOSTILE)
def test_a_hostile_tar_leaves_nothing(name, fetch, site, local, outside):
    entries, cause = HOSTILE[name]
    site.pages["/a.tgz"] = tar(entry("first", b"1"), *entries(outside), compression="gz")
    assert cause in fetch("/a.tgz", limits=LIMITS)
    assert list(local.iterdir()) == []


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.zip", zipped(("../../outside/kept", b"x", 0o644)), "leads out"),
        ("a.zip", zipped(("a", b"../../outside", stat.S_IFLNK), ("a/kept", b"x", 0o644)), "behind a link"),
        ("a.zip", zipped(("a", bytes(1001), 0o644)), "more than 1000 bytes"),
        ("a.gz", gzip.compress(bytes(1001)), "more than 1000 bytes"),
        ("a.zip", b"<html>", "not a valid zip"),
        ("a.tgz", b"<html>", "not a valid tgz"),
        ("a.tar", tar(entry("a", bytes(900)))[:1000], "not a valid tar"),
        ("a.tar", tar(entry("a"))[:512] + b"x" * 2048, "not a valid tar"),
        ("a.tgz", tar(entry("a"), compression="gz")[:-8] + bytes(8), "not a valid tgz"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_hostile_and_damaged_archives_leave_nothing(name, content, cause, fetch, site, local, outside):
    site.pages[f"/{name}"] = content
    assert cause in fetch(f"/{name}", limits=LIMITS)
    assert list(local.iterdir()) == []


def test_an_archive_keeps_its_inner_links_and_loses_dangerous_modes(fetch, site, local, outside):
    site.pages["/a.tar"] = tar(
        *(link("bin/run", outside / "kept"), entry("bin/run", b"x", mode=0o6777, uid=1234)),
        *(link("soft", "bin/run"), link("hard", "bin/run", tarfile.LNKTYPE)),
    )
    assert fetch("/a.tar") == ""
    assert files_in(local) == {"bin/run": b"x", "soft": b"x", "hard": b"x"}
    found = (local / "bin/run").lstat()
    assert (found.st_mode, found.st_uid) == (stat.S_IFREG | 0o755, os.geteuid())


def test_planted_links_are_replaced_or_refused_and_other_files_stay(fetch, site, local, outside):
    site.pages["/a.tar"] = tar(*(entry(name, b"x") for name in ("folder/kept", "soft", "hard", "old/new")))
    for name, target in {"folder": outside, "soft": outside / "kept", "away": outside}.items():
        (local / name).symlink_to(target)
    (local / "hard").hardlink_to(outside / "kept")
    (local / "old").mkdir()
    (local / "old/file").write_bytes(b"x")
    assert "escapes" in fetch("/a.tar", to="app/local/away")
    assert "escapes" in fetch("/a.tar", to="app/../../outside")
    assert fetch("/a.tar") == ""
    assert files_in(local) == dict.fromkeys(("folder/kept", "soft", "hard", "old/new", "old/file"), b"x")


def test_the_agents_own_folders_are_not_written(fetch, site, local):
    site.pages["/a.tar"] = tar(entry("private/token", b"x"))
    assert "agent's folder" in fetch("/a.tar", to="app")
    assert "in a folder of the allocation" in fetch("/a.tar", to="app/..")
    assert files_in(local.parent.parent) == {}


@pytest.mark.skipif(os.geteuid() != 0, reason="only root gives files away")
@pytest.mark.parametrize("chown", [False, True])
def test_the_tasks_user_owns_it_or_reads_it_by_its_group(chown, fetch, site, local):
    site.pages["/a.tar"], nobody = tar(entry("run", mode=0o700)), pwd.getpwnam("nobody")
    assert fetch("/a.tar", user="nobody", chown=chown) == ""
    found = (local / "run").stat()
    assert (found.st_uid, found.st_mode & 0o777) == ((nobody.pw_uid, 0o700) if chown else (0, 0o750))
    assert found.st_gid == nobody.pw_gid
