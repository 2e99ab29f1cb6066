"""100,000 placements on 5,000 simulated nodes, and the reads meanwhile."""

import signal
import statistics
import threading
import time
from contextlib import contextmanager
from itertools import cycle

from bench.figures import cpu_seconds, peak_mb, table
from bench.fleet import large_cluster, wait_until_deployed, wait_until_listed, wait_until_placed, with_service

MANY_NODES, MANY_ALLOCATIONS = 5_000, 100_000


@contextmanager
def reading(api, paths):
    """Gives the times of reads that are sent one after another, 10 ms apart, for as long as this lasts."""
    times, is_over = [], threading.Event()

    def read():
        for path in cycle(paths):
            if is_over.wait(0.01):
                return
            begun = time.perf_counter()
            status = api.request("GET", path).status
            times.append(time.perf_counter() - begun if status == 200 else float("inf"))

    reader = threading.Thread(target=read)
    reader.start()
    try:
        yield times
    finally:
        is_over.set()
        reader.join()


def at_scale(folder, job_count, starts_at_once, node_count=MANY_NODES, total=MANY_ALLOCATIONS):
    with large_cluster(folder, node_count) as (server, nodes):
        api, count = server.api, total // job_count
        api.post("/v1/jobs", {"Job": with_service("probe", 50)})
        wait_until_listed(api, "probe", 50)
        (instance, *_) = api.get("/v1/service/probe")
        paths = ["/v1/service/probe", "/v1/job/probe", f"/v1/allocation/{instance['AllocID']}"]
        paths.append(f"/v1/node/{instance['NodeID']}")
        names = [f"job-{number}" for number in range(job_count)]
        if not starts_at_once:
            nodes.send_signal(signal.SIGUSR1)
        with reading(api, paths) as reads:
            begun = time.perf_counter()
            for receipt in [api.post("/v1/jobs", {"Job": with_service(name, count)}) for name in names]:
                wait_until_placed(api, receipt["EvalID"])
            placed = time.perf_counter() - begun
            nodes.send_signal(signal.SIGUSR2)
            for name in names:
                wait_until_listed(api, name, count)
            listed = time.perf_counter() - begun
        for name in names:
            wait_until_deployed(api, name)
        return {
            "Placements": f"{total / placed:,.0f}/s",
            "Until all run and are listed": f"{listed:.1f} s",
            "Reads meanwhile: median": f"{statistics.median(reads) * 1000:.0f} ms",
            "Reads meanwhile: 99th percentile": f"{statistics.quantiles(reads, n=100)[98] * 1000:.0f} ms",
            "Reads meanwhile: slowest": f"{max(reads) * 1000:.0f} ms",
            "The server's peak memory": f"{peak_mb(server):,.0f} MB",
            "The server's CPU time, until all are healthy": f"{cpu_seconds(server):.0f} s",
        }


def scale_table(folder):
    shapes = {"100 jobs": (100, False), "2 jobs": (2, False), "100 jobs, reported at once": (100, True)}
    results = [at_scale(folder / str(number), *shape) for number, shape in enumerate(shapes.values())]
    targets = {
        "Placements": "4,000/s",
        "Reads meanwhile: slowest": "100 ms",
        "The server's peak memory": "1,500 MB",
    }
    rows = [[name, *(each[name] for each in results), targets.get(name, "")] for name in results[0]]
    return table([f"{MANY_ALLOCATIONS:,} allocations on {MANY_NODES:,} nodes", *shapes, "Target"], rows)
