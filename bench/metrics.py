"""What a scrape of many services costs, and how long it keeps a reader waiting."""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from bench.figures import cpu_seconds, seconds
from tests.harness.jobs import web_job
from tests.harness.metrics import FRESH, PATH, scrape
from tests.harness.muster import Cluster
from tests.harness.waiting import eventually

SERVICES = (2_000, 8_000)
ROUNDS = 5
_PAUSE_SECONDS = 5  # Longer than a collection is shared.


def _one_round(server, pool):
    time.sleep(_PAUSE_SECONDS)
    before = cpu_seconds(server)
    server.api.request("GET", PATH)
    cpu = cpu_seconds(server) - before
    time.sleep(_PAUSE_SECONDS)
    scraping, longest = pool.submit(seconds, server.api.request, "GET", PATH), 0
    while not scraping.done():
        longest = max(longest, seconds(server.api.get, "/v1/status/leader"))
    return scraping.result(), cpu, longest


def metrics_table(folder):
    folder.mkdir()
    lines = [
        "| Services | Series | A scrape | Its CPU time | Longest read meanwhile |",
        "|---|---|---|---|---|",
    ]
    with closing(Cluster(folder)) as cluster, ThreadPoolExecutor(16) as pool:
        server, known = cluster.add("server", server={}, telemetry=FRESH).start(), 0
        for count in SERVICES:
            list(pool.map(lambda number: server.run(web_job(f"web-{number}")), range(known, count)))
            eventually(lambda: not server.api.get("/v1/evaluations?status=pending"), 600, 1)
            known, series = count, len(scrape(server.api).samples)
            rounds = [_one_round(server, pool) for _ in range(ROUNDS)]
            cells = [f"{statistics.median(each) * 1000:,.0f} ms" for each in zip(*rounds, strict=True)]
            lines.append(f"| {count:,} | {series:,} | {' | '.join(cells)} |")
    return "\n".join(lines)
