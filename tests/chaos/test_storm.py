"""A short storm passes, and each of its checks notices what it is there for."""

import os
import shutil
import signal
import subprocess
import time

import psutil
import pytest

from tests.chaos.clients import NO_INDEX_FALLS, NO_READ_MISSES, NO_WRITE_IS_LOST
from tests.chaos.settling import CATALOG_IS_TRUE
from tests.chaos.storm import NO_AGENT_FAILS, run_storm, started_storm
from tests.chaos.tasks import NO_ENDLESS_RESTARTS, NONE_RUNS_TWICE, NONE_STOPS_UNORDERED
from tests.chaos.workloads import STEADY, ordered_job
from tests.harness.servers import insist
from tests.harness.waiting import eventually

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]


def test_a_storm_of_one_minute(tmp_path):
    assert run_storm(tmp_path, seed=1, minutes=1) == []


def kill_a_task(storm):
    os.kill(storm.tasks.of(STEADY)[0].pid, signal.SIGKILL)


def start_a_twin(storm):
    environment = psutil.Process(storm.tasks.of(STEADY)[0].pid).environ()
    subprocess.Popen(["sleep", "600"], env=environment, start_new_session=True)


def list_a_ghost(storm):
    ghost = {"Node": "nowhere", "Address": "10.99.0.200", "Service": {"Service": STEADY, "Port": 1}}
    insist(storm.cluster.server.consul, "PUT", "/v1/catalog/register", ghost)
    settle_briefly(storm)


def unlist_a_live_task(storm):
    insist(storm.cluster.nodes[0].consul, "PUT", "/v1/agent/maintenance?enable=true")
    eventually(lambda: len(storm.cluster.server.api.get(f"/v1/service/{STEADY}")) == 2)
    settle_briefly(storm)


def undo_a_deploy(storm):
    insist(storm.cluster.server.api, "DELETE", "/v1/job/web?purge=true")
    settle_briefly(storm)


def delete_a_key(storm):
    insist(storm.cluster.server.consul, "DELETE", f"/v1/kv/{storm.keys.acknowledged[0]}")
    storm.keys.check_all(storm.cluster.server)


def hide_new_keys(storm):
    def is_noticed():
        insist(storm.cluster.server.consul, "DELETE", "/v1/kv/storm/?recurse")
        return storm.journal.violations

    eventually(is_noticed, timeout=90)


def put_etcd_back(storm):
    """To a copy of its folders, as a careless restore would."""
    cluster = storm.cluster
    cluster.etcd.kill()
    backup = shutil.copytree(cluster.etcd.folder, cluster.folder / "backup")
    cluster.etcd.start()
    insist(cluster.server.api, "POST", "/v1/jobs", {"Job": ordered_job("web", "later", 1)})
    counts, seen = storm.journal.counts, "indexes compared"
    enough = counts[seen] + 300  # For some of them to be of the lists that this job has changed.
    eventually(lambda: counts[seen] > enough, timeout=120)
    for each in (*cluster.servers, cluster.etcd):
        each.kill()
    shutil.rmtree(cluster.etcd.folder)
    backup.rename(cluster.etcd.folder)
    cluster.etcd.start()
    for server in cluster.servers:
        server.spawn()


def end_an_agent(storm):
    storm.cluster.nodes[0].stop()
    settle_briefly(storm)


def settle_briefly(storm):
    storm.bound = 2
    storm.settle(time.monotonic())


@pytest.mark.parametrize(
    ("harm", "checks"),
    [
        (kill_a_task, {NONE_STOPS_UNORDERED, NO_ENDLESS_RESTARTS}),
        (start_a_twin, {NONE_RUNS_TWICE}),
        (list_a_ghost, {CATALOG_IS_TRUE}),
        (unlist_a_live_task, {CATALOG_IS_TRUE}),
        (undo_a_deploy, {NO_WRITE_IS_LOST}),
        (delete_a_key, {NO_WRITE_IS_LOST}),
        (hide_new_keys, {NO_READ_MISSES}),
        (put_etcd_back, {NO_INDEX_FALLS}),
        (end_an_agent, {NO_AGENT_FAILS}),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_harm_that_the_storm_did_not_order_is_noticed(tmp_path, harm, checks):
    with started_storm(tmp_path, seed=1) as storm:
        assert storm.journal.violations == []
        harm(storm)
        eventually(lambda: checks <= {each.check for each in storm.journal.violations}, timeout=90)
