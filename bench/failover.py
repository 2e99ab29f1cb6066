"""How long writes stop when the leader is killed or frozen, and what writes cost on etcd."""

import io
import statistics
import subprocess
import time
from contextlib import closing, contextmanager, redirect_stdout

from tests.harness import jobs
from tests.harness.catalog import settle
from tests.harness.failover import Watcher, Writer, at_work
from tests.harness.muster import Agent, Cluster
from tests.harness.programs import require
from tests.harness.servers import three_servers

ROUNDS = 5  # Of each fault.
INSTANCES = 5
TARGET_SECONDS = 5
_WRITE_SECONDS = 3
_MANY_CLIENTS = 32
_WRK_SCRIPT = """
local number = 0
function request()
  number = number + 1
  return wrk.format("PUT", "/v1/kv/load/" .. number % 997, nil, string.format("%90d%10d", number, os.time()))
end
function done(summary, latency)
  print(summary.requests / summary.duration * 1e6, latency:percentile(50) / 1e3, latency:percentile(99) / 1e3)
end
"""


@contextmanager
def _killed(agent):
    agent.kill()
    yield


def _one_round(servers, node, fault, number):
    """The seconds without writes through a follower and the node, and the counts of what was harmed."""
    leader, followers = servers.leader(), servers.followers()
    # They wait for each answer, however long it takes: no timeout of the client's shortens the gap.
    timed = [Writer(agent, pause=0.01, timeout=60) for agent in (followers[0], node)]
    writers = [*timed, Writer(leader, pause=0.01, timeout=1), Writer(followers[1], pause=0.01)]
    watchers = [Watcher(agent) for agent in (*followers, node)]
    before = set(servers.cluster.tasks())
    with at_work(*writers, *watchers):
        for writer in writers:
            writer.first_sent_after(0)
        time.sleep(0.5 + number / ROUNDS)  # The faults are spread over the time between two renewals.
        start = time.monotonic()
        with fault(leader):
            struck = time.monotonic()
            gaps = [writer.first_sent_after(struck).acknowledged - start for writer in timed]
        servers.start()
        for watcher in watchers:
            watcher.wait_for_another_answer()
    lost = sum(len(writer.lost(node)) for writer in writers)
    tasks = len(before - set(servers.cluster.tasks()))
    instances = len(frozenset.union(*(watcher.disturbed for watcher in watchers)))
    return *gaps, sum(len(writer.writes) for writer in writers), lost, tasks, instances


def _failover_row(servers, node, title, fault):
    rounds = [_one_round(servers, node, fault, number) for number in range(ROUNDS)]
    by_follower, by_node, *counts = zip(*rounds, strict=True)
    written, lost, tasks, instances = map(sum, counts)
    is_met = max(by_follower + by_node) <= TARGET_SECONDS and not (lost or tasks or instances)
    gaps = (f"{statistics.median(each):.1f} s, {max(each):.1f} s" for each in (by_follower, by_node))
    return (
        f"| {title} | {' | '.join(gaps)} | {lost} of {written:,} | {tasks} | {instances} "
        f"| {TARGET_SECONDS} s: {'met' if is_met else 'MISSED'} |"
    )


def _writes_row(title, agent):
    script = agent.data.with_suffix(".lua")
    script.write_text(_WRK_SCRIPT)
    cells = []
    for clients in (1, _MANY_CLIENTS):
        options = ["-t1", f"-c{clients}", f"-d{_WRITE_SECONDS}s", "--timeout=60s", f"--script={script}"]
        output = subprocess.check_output([require("wrk"), *options, agent.consul.url], text=True)
        assert "Non-2xx" not in output and "Socket errors" not in output, output
        rate, median, high = map(float, output.splitlines()[-1].split())
        cells += [f"{rate:,.0f}/s", f"{median:.1f} ms, {high:.1f} ms"]
    return f"| {title} | {' | '.join(cells)} |"


def failover_table(folder):
    (folder / "sqlite").mkdir(parents=True)
    with closing(Cluster(folder / "sqlite")) as cluster:
        writes = [_writes_row("SQLite", cluster.start_server())]
    # The harness prints the logs, which have no place among the tables.
    with redirect_stdout(io.StringIO()), three_servers(folder, etcd_members=3) as servers:
        writes.append(_writes_row("etcd, to the leader", servers.leader()))
        writes.append(_writes_row("etcd, through a follower", servers.followers()[0]))
        node = servers.start_node()
        servers.insist("POST", "/v1/jobs", {"Job": jobs.web_job(Count=INSTANCES)})
        settle(servers.cluster, node, INSTANCES)
        faults = {"kill -9": _killed, "SIGSTOP": Agent.frozen}
        failovers = [_failover_row(servers, node, title, fault) for title, fault in faults.items()]
    return "\n".join(
        [
            f"| The leader gets, {ROUNDS} times | No writes through a follower: median, worst "
            "| Through a node | Writes lost | Tasks disturbed | Instances disturbed | Target |",
            "|---|---|---|---|---|---|---|",
            *failovers,
            "",
            f"| Writes | 1 client | Median, 99th percentile "
            f"| {_MANY_CLIENTS} clients | Median, 99th percentile |",
            "|---|---|---|---|---|",
            *writes,
        ]
    )
