"""An allocation's files and logs, through a real agent."""

import base64
import http.client
import json
import os
from contextlib import closing, contextmanager
from urllib.parse import quote

import psutil
import pytest

from tests.harness.jobs import group, job, shell_task
from tests.harness.waiting import eventually


class Files:
    def __init__(self, cluster, script="exec sleep 600", **task_fields):
        self.agent = cluster.start_agent()
        self.agent.run(job(group(shell_task("main", script, **task_fields)), Type="batch"))
        (task,) = eventually(cluster.tasks)
        self.id = task.allocation_id
        self.folder = self.agent.data / "alloc" / self.id
        self.local = self.folder / "main/local"
        eventually(lambda: self.get("logs", "task=main&type=stdout").status == 200)

    def get(self, verb, query):
        return self.agent.api.request("GET", f"/v1/client/fs/{verb}/{self.id}?{query}")

    @contextmanager
    def open(self, verb, query):
        with closing(http.client.HTTPConnection("127.0.0.1", self.agent.api.port, timeout=30)) as connection:
            connection.request("GET", f"/v1/client/fs/{verb}/{self.id}?{query}")
            yield connection.getresponse()


def frames(stream):
    """Without heartbeats. No frame here holds a brace of its own."""
    pending = b""
    while chunk := stream.read1():
        *whole, pending = (pending + chunk).split(b"}")
        yield from filter(None, (json.loads(each + b"}") for each in whole))


def test_nothing_outside_the_folder_and_no_secret_is_served(cluster, tmp_path):
    files = Files(cluster)
    outside = tmp_path / "outside"
    for path in (outside, files.folder / "main/secrets/key"):
        path.write_text("classified")
    links = {"out": outside, "up": tmp_path, "key": "../secrets/key", "vault": "../secrets", "loop": "loop"}
    for name, target in links.items():
        (files.local / name).symlink_to(target)
    os.mkfifo(files.local / "pipe")
    forbidden = [
        os.path.relpath(outside, files.folder),
        "..",
        "main/secrets/key",
        "alloc/../main/secrets/key",
    ]
    forbidden += [
        "//main/./secrets",
        *(f"main/local/{each}" for each in ("out", "up/outside", "key", "vault/key")),
    ]
    for verb in ("ls", "stat", "cat", "readat", "stream"):
        for path in forbidden:
            assert files.get(verb, f"path={quote(path)}").status == 403, (verb, path)
        assert files.get(verb, f"path={outside}").status == 404  # It is taken from the allocation's folder.
        for path in ("a%00b", "x" * 300, "x/" * 3000):
            assert files.get(verb, f"path={path}").status == 400, (verb, path)
    for path in ("main/local/pipe", "main/local/loop", "main"):
        assert files.get("cat", f"path={path}").status == 400, path

    (files.folder / "alloc/logs/main.stdout.1").symlink_to(outside)
    assert files.get("logs", "task=main&type=stdout&plain=true").body == b""
    assert files.get("logs", "task=../../main&type=stdout").status == 400


def test_odd_files_are_listed_and_no_file_is_a_page(cluster):
    files = Files(cluster)
    (files.local / "page.html").write_text("<html><script>1</script>")
    (files.local / os.fsdecode(b"\xff")).touch()
    (files.local / "link").symlink_to("page.html")
    os.utime(files.local / "page.html", (0, 0))
    listed = files.get("ls", "path=main/local").json
    assert [(each["Name"], each["FileMode"][0]) for each in listed] == [
        ("link", "L"),
        ("page.html", "-"),
        ("\ufffd", "-"),
    ]
    assert listed[1]["ModTime"] == "1970-01-01T00:00:00Z"
    reply = files.get("cat", "path=main/local/link")
    assert reply.text.startswith("<html>")
    assert reply.headers["Content-Type"].startswith("text/plain")
    assert reply.headers["X-Content-Type-Options"] == "nosniff"


def test_a_large_file_is_not_read_ahead_of_its_reader(cluster):
    files = Files(cluster)
    size = 1 << 40
    with (files.local / "sparse").open("wb") as file:
        file.seek(size - 3)
        file.write(b"end")
    assert files.get("readat", f"path=main/local/sparse&offset={size - 4}&limit=3").body == b"\0en"
    assert files.get("readat", f"path=main/local/sparse&offset={2**64}").body == b""
    process = psutil.Process(files.agent.process.pid)
    before = process.io_counters().read_chars
    with files.open("cat", "path=main/local/sparse") as stream:
        assert stream.read(1 << 20) == bytes(1 << 20)
        for _ in range(300):
            files.agent.api.get("/v1/regions")
        assert process.io_counters().read_chars - before < 25 << 20
    (files.local / "sparse").unlink()


def test_a_followed_file_grows_shrinks_and_goes(cluster):
    files = Files(cluster)
    path = files.local / "file"
    path.write_text("12345")
    with files.open("stream", "path=main/local/file&origin=end&offset=2") as stream:
        received = frames(stream)
        assert base64.b64decode(next(received)["Data"]) == b"45"
        with path.open("a") as file:
            file.write("6")
        assert next(received) == {"File": "main/local/file", "Offset": 6, "Data": "Ng=="}
        path.write_text("")
        assert next(received)["FileEvent"] == "file truncated"
        path.unlink()
        assert [each["FileEvent"] for each in received] == ["file deleted"]


@pytest.mark.parametrize("is_plain", [True, False])
def test_a_log_is_followed_across_rotation_until_its_task_ends(cluster, is_plain):
    script = "until [ -e local/go ]; do sleep 0.05; done; seq 500000"
    files = Files(cluster, script, LogConfig={"MaxFiles": 5, "MaxFileSizeMB": 1})
    expected = "".join(f"{number}\n" for number in range(1, 500001)).encode()
    with files.open("logs", f"task=main&type=stdout&follow=true&plain={is_plain}") as stream:
        (files.local / "go").touch()
        content = (
            stream.read() if is_plain else b"".join(base64.b64decode(each["Data"]) for each in frames(stream))
        )
    assert content == expected
    assert (files.folder / "alloc/logs/main.stdout.3").exists()

    def read(query):
        return files.get("logs", f"task=main&type=stdout&plain=true&{query}").body

    assert read("offset=2000000") == expected[2000000:]
    assert read("origin=end&offset=1500000") == expected[-1500000:]
    assert read("origin=end&offset=99999999") == expected
    assert read("origin=end") == read("offset=99999999") == b""


def test_the_stream_that_nomads_cli_cannot_see_end_outlives_its_task(cluster):
    files = Files(cluster)
    files.agent.api.delete("/v1/job/web")
    eventually(lambda: files.agent.api.get(f"/v1/allocation/{files.id}")["ClientStatus"] == "complete")
    assert files.get("logs", "task=main&type=stdout&follow=true").body == b""
    with files.open("logs", "task=main&type=stdout&follow=true&origin=end&offset=0") as stream:
        assert stream.read(4) == b"{}{}"
