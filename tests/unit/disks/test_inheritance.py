"""A disk changes hands between real folders, whatever breaks on the way."""

import asyncio
import errno
import itertools
import os
import shutil
import stat
from contextlib import contextmanager, suppress
from functools import partial
from types import SimpleNamespace

import msgspec
import pytest

from muster.drivers.driver import DriverError
from muster.host.runtime import SystemRuntime
from muster.model.assignment import Assignment
from muster.model.job import Group
from muster.model.node import Capacity
from muster.model.policy import EphemeralDisk
from muster.model.retention import FolderRetention
from muster.model.task import Task
from muster.node import inheritance
from muster.node.disks import places, stream, unpacking
from muster.node.disks.estates import Estates
from muster.node.disks.sending import send_disk
from muster.node.folders import Folders
from muster.node.workspace import DiskWorkspace
from muster.rpc.calls import CallError
from muster.rpc.requests import FindDisks, Forebears, SendDisk

GROUP = Group(
    name="app", tasks=(Task(name="app", driver="raw_exec"),), ephemeral_disk=EphemeralDisk(migrate=True)
)
PARTS = ("alloc/data", "app/local")
TOOK = "Took over the ephemeral disk of allocation old"


class Node:
    def __init__(self, folder):
        self.runtime, self.workspace, self.estates = SystemRuntime(), DiskWorkspace(folder), Estates()
        self.profile = SimpleNamespace(name=folder.name)

    def add(self, key, previous="", *, has_run=False):
        place = {"namespace": "default", "job_id": "web", "job_index": 1, "group": "app", "slot": 0}
        run = SimpleNamespace(
            assignment=Assignment(id=key, previous_id=previous, size=Capacity(), **place),
            tasks={"app": SimpleNamespace(started_at=int(has_run))},
            is_finished=has_run,
            has_inherited=False,
        )
        self.estates.owners[key] = SimpleNamespace(run=run, group=GROUP)
        self.workspace.prepare(key, GROUP.tasks)
        return self.workspace.folder(key)

    def connect(self, send, forebears=("old",)):
        async def call(request):
            if isinstance(request, FindDisks):
                yield Forebears(list(forebears))
            else:
                async for chunk in send():
                    yield chunk

        self.estates.calls = SimpleNamespace(call=call)

    def send(self):
        return send_disk(self, SendDisk(allocation_id="old", tasks=["app"]))

    def inherit(self, key):
        events, assignment = [], self.estates.owners[key].run.assignment
        asyncio.run(inheritance.inherit_disk(assignment, GROUP, self, events.append))
        return events


@pytest.fixture(autouse=True)
def _impatient(monkeypatch):
    monkeypatch.setattr(inheritance, "RETRY", 1000)
    monkeypatch.setattr(os, "fsync", lambda _: None)


def fill(folder):
    data = folder / "alloc/data"
    (data / "empty").mkdir(0o750)
    (data / "large").write_bytes(bytes(range(256)) * 1000)
    (data / os.fsdecode(b"\xff odd")).touch(0o400)
    (data / "out").symlink_to("../../app/secrets")
    (folder / "app/local/state").write_text("state")
    (folder / "app/secrets/key").write_text("secret")
    os.utime(data / "large", ns=(1, 1_234_567_891_234))
    if os.geteuid() == 0:
        os.chown(data / "large", 1234, 5678)
    return contents(folder)


def contents(folder):
    found = {}
    for path in (path for part in PARTS for path in (folder / part).rglob("*")):
        seen = path.lstat()
        body = path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes()
        found[str(path.relative_to(folder))] = (
            seen.st_mode,
            seen.st_uid,
            seen.st_gid,
            seen.st_mtime_ns,
            body,
        )
    return found


@pytest.fixture
def pair(tmp_path):
    here, there = Node(tmp_path / "here"), Node(tmp_path / "there")
    old, new = there.add("old", has_run=True), here.add("new", "old")
    here.connect(there.send)
    return SimpleNamespace(here=here, there=there, old=old, new=new, disk=fill(old))


class Killed(BaseException):
    pass


@contextmanager
def killed_at(fatal, monkeypatch, *names):
    """At that one of the calls of these functions of `os`. What it yields is empty if there were fewer."""
    steps, deaths = itertools.count(), []

    def mortal(real, *arguments, **options):
        if next(steps) == fatal:
            deaths.append(real)
            raise Killed
        return real(*arguments, **options)

    with monkeypatch.context() as patch, suppress(Killed):
        for name in names:
            patch.setattr(os, name, partial(mortal, getattr(os, name)))
        yield deaths


@pytest.mark.parametrize("heir", ["new", "next"])
def test_a_move_that_is_killed_at_any_step_is_finished_by_the_heir_or_by_its_heir(
    tmp_path, monkeypatch, heir
):
    for fatal in itertools.count():
        node = Node(tmp_path / str(fatal))
        disk = fill(node.add("old", has_run=True))
        node.add("new", "old")
        with killed_at(fatal, monkeypatch, "rename", "mkdir", "rmdir", "fchmod", "fsync") as deaths:
            node.inherit("new")
        if heir == "next":
            node.estates.owners["new"].run.is_finished = True
            node.add("next", "new")
            node.connect(None, ["new", "old"])
        assert not [each for each in node.inherit(heir) if "empty" in each]
        assert contents(node.workspace.folder(heir)) == disk
        if not deaths:
            break
    assert fatal > 10


def test_a_deletion_that_is_killed_at_any_step_leaves_the_whole_disk_or_none(tmp_path, monkeypatch):
    for fatal in itertools.count():
        node = Node(tmp_path / str(fatal))
        disk = fill(node.add("old", has_run=True))
        with killed_at(fatal, monkeypatch, "rename", "unlink", "rmdir") as deaths:
            node.workspace.remove("old")
        new = node.add("new", "old")
        has_it = node.inherit("new") == [TOOK]
        assert contents(new) == (disk if has_it else {})
        assert sorted(node.workspace.allocation_ids()) == (["new", "old"] if deaths else ["new"])
        node.workspace.remove("old")
        assert list(new.parent.iterdir()) == [new]
        if not deaths:
            break
    assert fatal > 10


def test_a_disk_that_is_too_full_for_a_rename_is_still_cleared(pair, monkeypatch):
    monkeypatch.setattr(os, "rename", failing(errno.ENOSPC))
    pair.there.workspace.remove("old")
    assert pair.there.workspace.allocation_ids() == []


def failing(number):
    def call(*_, **__):
        raise OSError(number, os.strerror(number))

    return call


def test_a_disk_that_cannot_be_put_in_its_place_fails_the_task_and_goes_to_the_next(pair, monkeypatch):
    monkeypatch.setattr(inheritance, "PATIENCE", 0)
    node = pair.there
    node.add("new", "old")
    with monkeypatch.context() as patch:
        patch.setattr(os, "fchown", failing(errno.EPERM))
        with pytest.raises(DriverError, match="in its place: Operation not permitted") as failure:
            node.inherit("new")
    assert not failure.value.is_recoverable
    node.estates.owners["new"].run.is_finished = True
    following = node.add("next", "new")
    node.connect(None, ["new", "old"])
    assert node.inherit("next") == ["Took over the ephemeral disk of allocation new"]
    assert contents(following) == pair.disk


def test_a_passing_error_in_putting_it_there_is_told_once(pair, monkeypatch):
    tries = [failing(errno.ENOSPC), failing(errno.ENOSPC), places.unpack]
    monkeypatch.setattr(places, "unpack", lambda *given: tries.pop(0)(*given))
    waiting = "Waiting for the ephemeral disk: cannot put it in its place: No space left on device"
    assert pair.here.inherit("new") == [TOOK, waiting]
    assert contents(pair.new) == pair.disk


def test_a_migration_keeps_what_is_ordinary_and_nothing_else(pair):
    os.mkfifo(pair.old / "app/local/pipe")
    os.link(pair.old / "app/secrets/key", pair.old / "app/local/key")
    assert pair.here.inherit("new") == [TOOK]
    assert contents(pair.new) == pair.disk == {key: contents(pair.old)[key] for key in pair.disk}
    assert list((pair.new / "app/secrets").iterdir()) == []
    assert pair.there.estates.claimed() == set()


@pytest.mark.parametrize("is_local", [True, False])
def test_a_link_in_the_place_of_local_is_not_followed(pair, is_local):
    shutil.rmtree(pair.old / "app/local")
    (pair.old / "app/local").symlink_to("secrets")
    node = pair.there if is_local else pair.here
    new = node.add("new", "old")
    assert node.inherit("new") == [TOOK]
    assert list((new / "app/local").iterdir()) == []
    assert (new / "alloc/data/large").exists()


def test_a_broken_transfer_is_tried_again(pair):
    tries = itertools.count()

    async def send():
        is_first = next(tries) == 0
        async for chunk in pair.there.send():
            yield chunk
            if is_first:
                raise CallError(503, "the connection was lost")

    pair.here.connect(send)
    assert pair.here.inherit("new") == ["Waiting for the ephemeral disk: the connection was lost", TOOK]
    assert contents(pair.new) == pair.disk


def test_a_transfer_that_keeps_stalling_leaves_an_empty_disk(pair, monkeypatch):
    async def send():
        yield msgspec.msgpack.encode([entry(stream.Folder, b"app"), *file(b"half", stream.CHUNK_BYTES)])
        await asyncio.Event().wait()

    monkeypatch.setattr(inheritance, "PATIENCE", 0)
    monkeypatch.setattr(inheritance, "STALL", 1000)
    pair.here.connect(send)
    assert (
        "empty ephemeral disk: cannot get that of allocation old: nothing came"
        in pair.here.inherit("new")[-1]
    )
    assert not list(pair.new.rglob("half"))


def entry(kind, name, *more, mode=0o755):
    return kind(name, mode, (os.geteuid(), os.getegid()), (0, 0), *more)


def file(name, size=1, **options):
    return [entry(stream.File, name, **options), stream.Content(b"x" * size), stream.Close()]


def sent(pair, records):
    async def send():
        yield msgspec.msgpack.encode(records)

    pair.here.connect(send)
    return pair.here.inherit("new")[-1]


APP, CLOSE = entry(stream.Folder, b"app"), stream.Close()


@pytest.mark.parametrize(
    ("records", "cause"),
    [
        ([APP, *file(b"../escaped")], "a name that no file can have"),
        ([APP, entry(stream.Folder, b"..")], "a name that no file can have"),
        ([APP, entry(stream.Link, b"a", b"../../escaped"), *file(b"a")], "File exists"),
        ([APP, entry(stream.Link, b"a", b"../.."), entry(stream.Folder, b"a")], "File exists"),
        ([entry(stream.Link, b"app", b"..")], "not asked for"),
        ([entry(stream.Folder, b"other")], "not asked for"),
        ([APP] * 100, "nested more than 64 deep"),
        ([APP, stream.Content(b"x")], "out of order"),
        ([APP, *file(b"a", 2 << 20)], "larger than 1 MB"),
        ([APP, *(each for name in range(200) for each in file(b"%d" % name))], "more than 100 files"),
        ([CLOSE, CLOSE], "after its end"),
        ([APP, *file(b"a"), CLOSE], "broke off"),
        ("text", "malformed"),
    ],
)
def test_a_bad_stream_leaves_nothing(pair, monkeypatch, tmp_path, records, cause):
    monkeypatch.setattr(inheritance, "PATIENCE", 0)
    monkeypatch.setattr(inheritance, "Unpacker", lambda *given: unpacking.Unpacker(*given[:2], 1))
    monkeypatch.setattr(unpacking, "MAX_ENTRIES", 100)
    before = set(tmp_path.rglob("*"))
    assert cause in sent(pair, records)
    assert set(tmp_path.rglob("*")) == before


def test_no_program_arrives_with_another_users_rights(pair):
    assert sent(pair, [APP, *file(b"sh", mode=0o6755), CLOSE, CLOSE]) == TOOK
    assert stat.S_IMODE((pair.new / "app/local/sh").stat().st_mode) == 0o755


def test_a_folder_is_collected_only_once_its_disk_has_been_passed_on(pair):
    node, collected = pair.there, []
    node.add("new", "old")

    async def collect_until_plain_is_gone():
        retention, gone = FolderRetention(gc_max_allocs=0), asyncio.Queue()
        folders = Folders(retention, node.workspace, node.runtime, int, gone.put_nowait, node.estates)
        refusal = ""
        for key in ("old", "plain"):
            folders.note_ended(key)
        if not node.estates.owners["new"].run.has_inherited:
            refusal = await folders.collect("old")
        running = asyncio.create_task(folders.run())
        while "plain" not in collected:
            collected.append(await gone.get())
        running.cancel()
        return refusal

    assert "has yet to get its ephemeral disk" in asyncio.run(collect_until_plain_is_gone())
    assert (collected, pair.old.exists()) == (["plain"], True)
    collected.clear()
    node.estates.owners["new"].run.has_inherited = True
    asyncio.run(collect_until_plain_is_gone())
    assert collected == ["old", "plain"]
