"""One server at three sizes: does cost grow faster than the work, and what happens past the targets?"""

import signal
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

import psutil

from bench.figures import cpu_seconds, table
from bench.fleet import large_cluster, wait_until_deployed, wait_until_listed, with_service
from bench.simulated_nodes import FOLLOW
from tests.harness.waiting import eventually

NODE_COUNTS = (200, 2_000, 4_000)
INSTANCES_PER_NODE, INSTANCES_PER_JOB, SMALL_SERVICE = 50, 1_000, 50
ROOM = 20 * (INSTANCES_PER_NODE + 1)
CHANGES, IDLE_SECONDS, PARKING_SECONDS = 400, 5, 0.01
TARGETS = {"99th percentile": "50 ms", "Restart": "15 s"}


def resident_bytes(server):
    return psutil.Process(server.process.pid).memory_info().rss


def fill(api, counts):
    """Returns once the deployments are over too, with the time until all instances were listed."""
    begun = time.monotonic()
    for name, count in counts.items():
        api.post("/v1/jobs", {"Job": with_service(name, count)})
    for name, count in counts.items():
        wait_until_listed(api, name, count)
    listed = time.monotonic() - begun
    for name in counts:
        wait_until_deployed(api, name)
    return listed


def idle_share(server):
    """Of one core."""
    before = cpu_seconds(server)
    time.sleep(IDLE_SECONDS)
    return (cpu_seconds(server) - before) / IDLE_SECONDS


def delays_of_changes(api, nodes, name, count):
    """From a node's report until a parked query has the whole answer that shows it."""

    def watch(index):
        return api.request("GET", f"/v1/service/{name}?index={index}"), time.monotonic()

    reply, delays = api.request("GET", f"/v1/service/{name}"), []
    with ThreadPoolExecutor(1) as watcher:
        for number in range(1, CHANGES + 1):
            parked = watcher.submit(watch, reply.index)
            time.sleep(PARKING_SECONDS)
            print(name, file=nodes.stdin, flush=True)
            reply, answered = parked.result()
            delays.append(answered - float(nodes.stdout.readline()))
            assert len(reply.json) == count - number % 2
    return delays


def change_figures(server, nodes, name, count, idle, meanwhile=""):
    begun, before = time.monotonic(), cpu_seconds(server)
    delays = delays_of_changes(server.api, nodes, name, count)
    cpu = cpu_seconds(server) - before - idle * (time.monotonic() - begun)
    what = f"A change among {count:,} instances{meanwhile}"
    return {
        f"{what}, to its watcher: median": (statistics.median(delays) * 1e3, "ms"),
        f"{what}, to its watcher: 99th percentile": (statistics.quantiles(delays, n=100)[98] * 1e3, "ms"),
        f"{what}: CPU, with the answer": (cpu / CHANGES * 1e3, "ms"),
    }


def restart_figures(server, nodes, node_count, counts):
    def lists_all_of(name):
        return len(server.api.get(f"/v1/service/{name}")) == counts[name]

    nodes.send_signal(signal.SIGHUP)
    server.kill()
    server.log.write_text("")
    begun = time.monotonic()
    server.start()
    assert lists_all_of(next(reversed(counts)))
    answers = time.monotonic() - begun
    eventually(lambda: server.log.read_text().count("A node connected") >= node_count, timeout=120)
    all_back, cpu = time.monotonic() - begun, cpu_seconds(server)
    assert all(map(lists_all_of, counts))
    return {
        "Restart, until the catalog is served": (answers, "s"),
        "Restart, until all nodes are back": (all_back, "s"),
        "CPU until then, for each instance": (cpu / sum(counts.values()) * 1e6, "µs"),
    }


def followed_figures(server, nodes, idle):
    print(FOLLOW, file=nodes.stdin, flush=True)
    eventually(lambda: idle_share(server) < 2 * idle + 0.05, timeout=120)  # Each has its first answers.
    return change_figures(server, nodes, "small", SMALL_SERVICE, idle, ", while all nodes follow queries")


def at_size(folder, node_count):
    total = node_count * INSTANCES_PER_NODE
    counts = {"small": SMALL_SERVICE}
    counts |= {f"job-{number}": INSTANCES_PER_JOB for number in range(total // INSTANCES_PER_JOB)}
    with large_cluster(folder, node_count, ROOM) as (server, nodes):
        cpu, memory = cpu_seconds(server), resident_bytes(server)
        listed = fill(server.api, counts)
        cpu, memory = cpu_seconds(server) - cpu, resident_bytes(server) - memory
        idle = idle_share(server)
        return {
            "Until all are placed and listed": (listed, "s"),
            "CPU for each instance placed, listed and found healthy": (cpu / total * 1e6, "µs"),
            "Memory for each instance": (memory / total / 1e3, "kB"),
            "Idle CPU for each node, a second": (idle / node_count * 1e6, "µs"),
            **change_figures(server, nodes, "small", SMALL_SERVICE, idle),
            **change_figures(server, nodes, "job-0", INSTANCES_PER_JOB, idle),
            **followed_figures(server, nodes, idle),
            **restart_figures(server, nodes, node_count, counts),
        }


def growth_table(folder):
    results = [at_size(folder / str(count), count) for count in NODE_COUNTS]
    sizes = [f"{count:,} nodes, {count * INSTANCES_PER_NODE:,} instances" for count in NODE_COUNTS]
    rows = []
    for name, (_, unit) in results[0].items():
        target = next((limit for words, limit in TARGETS.items() if words in name), "")
        rows.append([name, *(f"{each[name][0]:,.1f} {unit}" for each in results), target])
    return table(["", *sizes, f"Target at {NODE_COUNTS[1]:,} nodes"], rows)
