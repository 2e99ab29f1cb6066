"""The bridge's mirror of a real Consul with 2,000 services."""

import statistics
import threading
import time
from contextlib import closing

import psutil

from tests.harness.muster import Cluster
from tests.harness.patient import open_ward
from tests.harness.waiting import eventually

NODES, SERVICES_PER_NODE, CHANGES, IDLE_SECONDS = 100, 20, 20, 30
_REAL = "127.0.0.5"


def register(consul, node, number, status="passing"):
    name = f"s{node}-{number}"
    body = {
        "Node": f"n{node}",
        "Address": "192.0.2.7",
        "Service": {"Service": name, "Port": 80, "Tags": ["a", "b"]},
        "Check": {"CheckID": name, "Name": "up", "ServiceID": name, "Status": status},
    }
    consul.api.put("/v1/catalog/register", body)


def slowest_read(server, done, found):
    while not done.wait(0.002):
        start = time.monotonic()
        server.api.get("/v1/status/leader")
        found.append(time.monotonic() - start)


def first_mirror(consul, server):
    """Its seconds, and those of the slowest read meanwhile."""
    done, reads = threading.Event(), []
    with consul.frozen():
        server.start()
        reader = threading.Thread(target=slowest_read, args=(server, done, reads))
        reader.start()
    start = time.monotonic()
    try:
        eventually(
            lambda: len(server.consul.get("/v1/catalog/services")) >= NODES * SERVICES_PER_NODE + 2,
            interval=0.1,
        )
        return time.monotonic() - start, max(reads)
    finally:
        done.set()
        reader.join()


def one_change(consul, server, node):
    time.sleep(1)
    path = f"/v1/health/service/s{node}-0?passing"
    index = server.consul.request("GET", path).headers["X-Consul-Index"]
    start = time.monotonic()
    register(consul, node, 0, "critical")
    assert server.consul.get(f"{path}&index={index}&wait=30s") == []
    return time.monotonic() - start


def mirror_table(folder):
    folder.mkdir()
    with open_ward(folder) as ward, closing(Cluster(folder)) as cluster:
        consul = ward.start_consul(_REAL)
        for node in range(NODES):
            for number in range(SERVICES_PER_NODE):
                register(consul, node, number)
        server = cluster.add("server", server={}, consul={"bridge": {"address": f"{_REAL}:8500"}})
        whole, slowest = first_mirror(consul, server)
        change = statistics.median(one_change(consul, server, node) for node in range(CHANGES))
        process = psutil.Process(server.process.pid)
        idle = process.cpu_percent(IDLE_SECONDS)
    return "\n".join(
        [
            f"| With {NODES * SERVICES_PER_NODE:,} services on {NODES} nodes | |",
            "|---|---|",
            f"| The first mirror | {whole:.2f} s |",
            f"| The slowest read meanwhile | {slowest * 1000:.0f} ms |",
            f"| A failed check in Consul to a woken query, median | {change * 1000:.0f} ms |",
            f"| The idle server's processor | {idle:.1f}% of a core |",
        ]
    )
