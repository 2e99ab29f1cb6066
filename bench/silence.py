"""How long a dead host's instance stays in a ready answer, in a cluster with default settings."""

import statistics
import time

from tests.harness.hosts import cluster_of_hosts
from tests.harness.outages import lists_exactly, run_one_on_each, wait_until_whole
from tests.harness.waiting import eventually

ROUNDS = 9
TARGET_SECONDS = 5


def _seconds_to_unlisted(cluster, number):
    dead = cluster.nodes[number % len(cluster.nodes)]
    others = [node for node in cluster.nodes if node is not dead]
    wait_until_whole(cluster)
    time.sleep(number / ROUNDS)  # The deaths are spread over the second between two heartbeats.
    start = time.monotonic()
    dead.power_off()
    eventually(lambda: lists_exactly(cluster.server, others), timeout=60)
    seconds = time.monotonic() - start
    dead.power_on()
    return seconds


def silence_table(folder):
    folder.mkdir()
    with cluster_of_hosts(folder, prints_logs=False) as cluster:
        run_one_on_each(cluster)
        times = [_seconds_to_unlisted(cluster, number) for number in range(ROUNDS)]
    verdict = "met" if max(times) <= TARGET_SECONDS else "MISSED"
    return "\n".join(
        [
            "| Work | Rounds | Median | Worst | Target |",
            "|---|---|---|---|---|",
            f"| A host's death to unlisted in Nomad's API, `?passing` and DNS | {ROUNDS} "
            f"| {statistics.median(times):.1f} s | {max(times):.1f} s | {TARGET_SECONDS} s: {verdict} |",
        ]
    )
