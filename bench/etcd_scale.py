"""The large cluster of the placements benchmark, with two servers on etcd."""

import io
from contextlib import closing, redirect_stdout

from bench.figures import peak_mb, seconds, table
from bench.fleet import PATIENT, simulated_nodes, wait_until_deployed, wait_until_placed, with_service
from bench.scale import MANY_ALLOCATIONS, MANY_NODES
from tests.harness.etcd import real_etcd
from tests.harness.muster import Cluster
from tests.harness.servers import Servers, insist

JOBS = 100


def fill(leader):
    """Returns the time that placing took, once every allocation is listed."""
    api, count = leader.api, MANY_ALLOCATIONS // JOBS
    bodies = [with_service(f"job-{n}", count) for n in range(JOBS)]

    def place():
        for receipt in [api.post("/v1/jobs", {"Job": body}) for body in bodies]:
            wait_until_placed(api, receipt["EvalID"])

    with simulated_nodes(leader, MANY_NODES):
        elapsed = seconds(place)
        for body in bodies:
            wait_until_deployed(api, body["ID"])
    return elapsed


def etcd_scale_table(folder):
    folder.mkdir(parents=True)
    # The harness prints etcd's log, which has no place among the tables.
    with redirect_stdout(io.StringIO()), real_etcd(folder) as etcd, closing(Cluster(folder)) as cluster:
        servers = Servers(cluster, etcd, count=2, **PATIENT)
        for server in servers.all:
            server.config["limits"] = {"rpc_max_conns_per_client": 0}
        leader, (follower,) = servers.start().leader(), servers.followers()
        placing = fill(leader)
        rows = {
            "Placements, with nodes that report at once": f"{MANY_ALLOCATIONS / placing:,.0f}/s",
            "etcd's file": f"{etcd.members[0].status()['dbSize'] / 2**20:,.0f} MB",
            "The follower's peak memory": f"{peak_mb(follower):,.0f} MB",
        }

        def fail_over():
            leader.kill()
            insist(follower.consul, "PUT", "/v1/kv/key", b"value")

        def run(*arguments):
            done = follower.cli("operator", "snapshot", *arguments, folder / "state.snap")
            assert done.returncode == 0, done.stderr

        for name, work in {
            "From kill -9 of the leader to a write": fail_over,
            "Saving a snapshot": lambda: run("save"),
            "Starting a server, until it answers a stale read": lambda: insist(
                leader.start().api, "GET", "/v1/service/job-0?stale"
            ),
            "Restoring in place, with its review": lambda: run("restore"),
        }.items():
            rows[name] = f"{seconds(work):.1f} s"
    title = f"{MANY_ALLOCATIONS:,} allocations on {MANY_NODES:,} nodes, on etcd"
    return table([title, ""], rows.items())
