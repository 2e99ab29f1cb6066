"""The same artifacts leave the same files as under real Nomad."""

import bz2
import gzip
import hashlib
import lzma
import re

from tests.harness.artifacts import commit, entry, git, serving, tar, zipped
from tests.harness.batch import batch_job
from tests.harness.muster import Cluster
from tests.harness.network import private_network
from tests.harness.nomad import real_nomad
from tests.harness.programs import require_nomad
from tests.harness.waiting import eventually

LIST = """cd local
find . -mindepth 1 -name .git -print -prune -o -printf '%p %y %m %u\\n' -type f -exec cksum {} +
echo end"""


def packed(compression=""):
    files = entry("top/run", b"1", mode=0o755), entry("top/in/data", b"2", mode=0o600)
    return tar(*files, entry("top/open", b"3", mode=0o666), compression=compression)


PAGES = {
    "/plain.txt": b"plain",
    "/sums": f"{hashlib.sha1(b'plain').hexdigest()}  plain.txt\n".encode(),
    "/a.tar": packed(),
    "/a.tar.gz": packed("gz"),
    "/a.tbz2": packed("bz2"),
    "/a.tar.xz": packed("xz"),
    "/unnamed": packed("gz"),
    "/a.zip": zipped(("bin/run", b"1", 0o100755), ("data", b"2", 0o100644)),
    "/one.zip": zipped(("run", b"1", 0o100755)),
    "/one.gz": gzip.compress(b"gz"),
    "/one.bz2": bz2.compress(b"bz2"),
    "/one.xz": lzma.compress(b"xz"),
}
SOURCES = [
    *((f"{{}}/{name}", "any") for name in ("plain.txt", "a.tar", "a.tar.gz", "a.tbz2", "a.tar.xz", "a.zip")),
    *((f"{{}}/{name}", "file") for name in ("plain.txt", "one.zip", "one.gz", "one.bz2", "one.xz")),
    ("{}/plain.txt?filename=other", "any"),
    ("{0}/plain.txt?checksum=file:{0}/sums", "any"),
    ("{}/a.zip?archive=false", "any"),
    ("{}/unnamed?archive=tgz", "dir"),
    ("{}/a.tar//top/in", "any"),
    ("{}/a.tar//*", "dir"),
    ("git::{}/r.git", "any"),
    ("git::{}/r.git//conf?ref=v1&depth=1", "dir"),
]


def listing(api):
    def ended():
        found = api.get("/v1/job/files/allocations")
        return found and found[0]["ClientStatus"] in ("complete", "failed") and found[0]

    allocation = eventually(ended, timeout=180)
    events = [each["DisplayMessage"] for each in allocation["TaskStates"]["main"]["Events"]]
    assert allocation["ClientStatus"] == "complete", events
    path = f"/v1/client/fs/cat/{allocation['ID']}?path=alloc/logs/main.stdout.0"
    text = eventually(lambda: (text := api.request("GET", path).text).endswith("end\n") and text)
    return set(text.splitlines())


def test_the_files_and_their_modes_are_nomads(tmp_path):
    require_nomad()
    commit(repository := tmp_path / "repositories/r.git", {"conf/a": "1", "b": "1"})
    git(repository, "tag", "v1")
    commit(repository, {"conf/a": "2"})
    with private_network(), serving(repository.parent) as site, real_nomad(tmp_path / "nomad") as nomad:
        site.pages |= PAGES
        artifacts = [
            {"GetterSource": source.format(site.url), "GetterMode": mode, "RelativeDest": f"local/{number}"}
            for number, (source, mode) in enumerate(SOURCES)
        ]
        job = batch_job("files", LIST, task={"Artifacts": artifacts})
        job["TaskGroups"][0]["RestartPolicy"] = {"Attempts": 0, "Mode": "fail"}
        nomad.api.post("/v1/jobs", {"Job": job})
        cluster = Cluster(tmp_path)
        try:
            (agent := cluster.start_agent()).run(job)
            ours, theirs = listing(agent.api), listing(nomad.api)
        finally:
            cluster.close()
    # Nomad leaves some files open for anyone to write.
    assert ours == {re.sub(" f (666|622) ", " f 644 ", line) for line in theirs}
    assert len(ours) > 2 * len(SOURCES)
