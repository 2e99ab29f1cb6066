"""Real tasks with artifacts, and what is left when a download is cut short."""

import asyncio
import os
import pwd
from pathlib import Path

import psutil
import pytest

from muster.drivers.driver import DriverError
from muster.model.artifact import Artifact
from muster.node.artifacts.fetcher import Fetcher
from muster.node.artifacts.settings import ArtifactSettings
from tests.harness import jobs
from tests.harness.artifacts import Stall, entry, files_in, serving, tar
from tests.harness.batch import batch_job, output_of
from tests.harness.muster import Cluster
from tests.harness.programs import unavailable
from tests.harness.waiting import eventually
from tests.unit.drivers.rig import is_running

pytestmark = pytest.mark.lengthy


@pytest.fixture(scope="module")
def agent(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("artifacts"))
    try:
        yield (agent := cluster.start_agent())
    finally:
        cluster.close()
    assert "Traceback" not in (log := agent.log.read_text()) and "hunter2" not in log


@pytest.fixture
def site():
    with serving() as site:
        yield site


def run(agent, name, source, artifact=None, **task):
    job = batch_job(name, task={"Artifacts": [{"GetterSource": source, **(artifact or {})}], **task})
    job["TaskGroups"][0] |= {
        "RestartPolicy": jobs.restart_policy(Attempts=1),
        "ReschedulePolicy": {"Attempts": 0, "Unlimited": False},
    }
    agent.run(job)


def download_errors(agent, name):
    def failed():
        found = agent.api.get(f"/v1/job/{name}/allocations")
        return found and found[0]["ClientStatus"] == "failed" and found[0]["TaskStates"]["main"]["Events"]

    events = eventually(failed)
    return [
        each["Details"]["download_error"] for each in events if each["Type"] == "Failed Artifact Download"
    ]


def fetching(agent):
    """The ids of the processes that fetch for it, and their temporary folder."""
    children = psutil.Process(agent.process.pid).children()
    (keeper,) = (each for each in children if "muster.node.artifacts.keeper" in command_of(each))
    held = map(Path.readlink, Path(f"/proc/{keeper.pid}/fd").iterdir())
    scratch = next(path for path in held if path.name.startswith(".artifact-"))
    return [each.pid for each in (keeper, *keeper.children(recursive=True))], scratch


def command_of(process):
    try:
        return process.cmdline()
    except psutil.NoSuchProcess:
        return []


@pytest.mark.parametrize("driver", ["raw_exec", "exec"])
def test_one_artifact_is_the_command_and_another_the_source_of_a_template(driver, agent, site):
    if driver == "exec" and os.geteuid() != 0:
        unavailable("the exec driver needs root")
    site.pages[f"/{driver}"] = b"#!/bin/sh\ncat local/out local/conf/closed\n"
    site.pages["/a.tgz"] = tar(
        entry("in", b'{{ env "NOMAD_JOB_NAME" }} '), entry("closed", b"read", mode=0o600), compression="gz"
    )
    artifacts = [
        {"GetterSource": f"{site.url}/${{NOMAD_JOB_NAME}}"},
        {"GetterSource": f"{site.url}/a.tgz", "RelativeDest": "${NOMAD_TASK_DIR}/conf"},
    ]
    templates = [{"SourcePath": "local/conf/in", "DestPath": "local/out"}]
    task = {"Driver": driver, "Config": {"command": f"local/{driver}"}}
    agent.run(batch_job(driver, task={**task, "Artifacts": artifacts, "Templates": templates}))
    assert output_of(agent.api, driver) == f"{driver} read".encode()


@pytest.mark.parametrize(("given", "uid"), [("54321", 54321), ("", pwd.getpwnam("nobody").pw_uid)])
def test_a_user_from_a_variable_runs_the_task_and_gets_its_artifact(given, uid, agent, site):
    if os.geteuid() != 0:
        unavailable("the exec driver needs root")
    site.pages["/a"], config = b"x", {"command": "sh", "args": ["-c", "echo $(id -u; stat -c %u local/a)"]}
    task = {"Driver": "exec", "Config": config, "User": "${NOMAD_META_user}", "Meta": {"user": given}}
    run(agent, f"user-{uid}", f"{site.url}/a", {"Chown": True}, **task)
    assert output_of(agent.api, f"user-{uid}") == f"{uid} {uid}\n".encode()


def test_a_wrong_checksum_is_tried_again_and_told_without_secrets(agent, site):
    site.pages["/a"] = b"x"
    source = f"{site.url.replace('//', '//me:hunter2@')}/a?token=hunter2"
    run(agent, "sum", source, {"GetterOptions": {"checksum": f"md5:{'0' * 32}"}})
    cause = f"checksums did not match: expected md5:{'0' * 32}, got 9dd4e461268c8034f5c8564e155c67a6"
    assert download_errors(agent, "sum") == [f'failed to download artifact "{site.url}/a": {cause}'] * 2


def test_a_source_is_checked_again_once_its_variables_are_known(agent):
    run(agent, "late", "${NOMAD_META_from}", Meta={"from": "file:///dev/null"})
    (error,) = download_errors(agent, "late")
    assert '"file" sources are not supported' in error


@pytest.mark.parametrize("getter", ["http", "git"])
@pytest.mark.parametrize("end", ["stop", "kill"])
def test_a_download_that_is_cut_short_leaves_nothing(end, getter, agent, site):
    name = f"{end}-{getter}"
    stall = site.pages["/a"] = site.pages["/a/info/refs"] = Stall()
    run(agent, name, f"{getter}::{site.url}/a")
    assert stall.has_begun.wait(60)
    pids, scratch = fetching(agent)
    assert files_in(scratch.parent / "main/local") == {}
    try:
        agent.kill() if end == "kill" else agent.api.delete(f"/v1/job/{name}")
        assert stall.is_abandoned.wait(60)
        eventually(lambda: not scratch.exists() and not any(map(is_running, pids)))
    finally:
        site.pages.clear()
        site.pages["/a"] = b"whole"
        if end == "kill":
            agent.start()
    eventually(
        lambda: agent.api.get(f"/v1/job/{name}/allocations")[0]["ClientStatus"] in ("complete", "failed")
    )
    resumed = {"a": b"whole"} if name == "kill-http" else {}
    assert files_in(scratch.parent / "main/local") == resumed


def test_a_download_has_a_time_limit_and_sweeps_up_after_a_crash(site, tmp_path):
    site.pages["/a"] = Stall()
    (tmp_path / f".artifact-{'0' * 32}/private").mkdir(parents=True)
    fetcher = Fetcher(ArtifactSettings(http_read_timeout=50 * jobs.MILLISECOND))
    with pytest.raises(DriverError, match=r"longer than 50ms \(http_read_timeout\)") as raised:
        asyncio.run(fetcher.fetch(Artifact(getter_source=f"{site.url}/a"), tmp_path, "app/local", ""))
    assert raised.value.is_recoverable and list(tmp_path.iterdir()) == []


def test_the_agents_proxy_is_used(site, tmp_path, monkeypatch):
    with serving() as proxy:
        proxy.pages[f"{site.url}/a"] = b"by proxy"
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        artifact = Artifact(getter_source=f"{site.url}/a")
        asyncio.run(Fetcher(ArtifactSettings()).fetch(artifact, tmp_path, "app/local", ""))
    assert files_in(tmp_path) == {"app/local/a": b"by proxy"}
