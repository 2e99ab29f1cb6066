"""A server with many simulated nodes, and jobs for them."""

import subprocess
import sys
from contextlib import closing, contextmanager

from bench.simulated_nodes import ROOM
from tests.harness import jobs
from tests.harness.muster import Cluster
from tests.harness.programs import ROOT
from tests.harness.servers import rpc_address
from tests.harness.waiting import eventually

PATIENT = {"min_heartbeat_ttl": "30m", "heartbeat_grace": "30m"}


def job(name, count, **group_fields):
    task = jobs.task("work", "/bin/sleep", "1000", Resources={"CPU": 20, "MemoryMB": 20})
    group = jobs.group(task, Count=count, EphemeralDisk={"SizeMB": 101}, **group_fields)
    return jobs.job(group, name=name)


def with_service(name, count):
    return job(name, count, Services=[jobs.service(name, Checks=[])])


def wait_until_placed(api, evaluation_id):
    index = 0
    while (reply := api.request("GET", f"/v1/evaluation/{evaluation_id}?index={index}", timeout=600)).json[
        "Status"
    ] == "pending":
        index = reply.index
    assert reply.json["Status"] == "complete" and not reply.json.get("FailedTGAllocs"), reply.text


def wait_until_listed(api, name, count):
    def running():
        return api.get(f"/v1/job/{name}/summary")["Summary"]["app"]["Running"]

    eventually(lambda: running() == count, timeout=600, interval=0.2)


def wait_until_deployed(api, name):
    eventually(lambda: api.get(f"/v1/job/{name}/deployment")["Status"] == "successful", 600, 0.2)


@contextmanager
def simulated_nodes(server, count, room=ROOM):
    command = [sys.executable, "-m", "bench.simulated_nodes", rpc_address(server), str(count), str(room)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=ROOT, **pipes) as nodes:
        try:
            eventually(lambda: len(server.api.get("/v1/nodes")) == count, timeout=300, interval=1)
            yield nodes
            assert nodes.poll() is None, "the server dropped a node"
        finally:
            nodes.kill()


@contextmanager
def large_cluster(folder, node_count, room=ROOM):
    folder.mkdir(parents=True)
    with closing(Cluster(folder)) as cluster:
        server = cluster.add("server", server={}, limits={"rpc_max_conns_per_client": 0}).start()
        with simulated_nodes(server, node_count, room) as nodes:
            yield server, nodes
