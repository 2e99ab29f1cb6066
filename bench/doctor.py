"""How long the doctor takes over a large cluster, and what that costs."""

import json
import os
import statistics
import subprocess
import time
from collections import Counter

from bench.multiplied import FAULTY_JOBS, multiplied_cluster, take_samples
from tests.harness.programs import MUSTER, clean_environment

ROUNDS = 5
LIMIT_SECONDS, LIMIT_MB = 5, 500


def _examine(environment):
    """Its seconds and its peak MB."""
    command = [MUSTER, "doctor", "-json", "-settle=0s", "-consul-agents=none"]
    started = time.perf_counter()
    with subprocess.Popen(
        command, env=clean_environment(**environment), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as doctor:
        report = json.load(doctor.stdout)
        *_, usage = os.wait4(doctor.pid, 0)
    seconds = time.perf_counter() - started
    kinds = Counter(each["Kind"] for each in report["Findings"])
    assert (kinds, report["Blind"]) == ({"zombie": FAULTY_JOBS, "missing": FAULTY_JOBS}, []), report["Blind"]
    return seconds, usage.ru_maxrss * 1024 / 1e6


def doctor_table(folder):
    samples = take_samples(folder)
    lines = ["| Instances | Time | Peak memory | Requests | Read | Target |", "|---|---|---|---|---|---|"]
    for instances in (10_000, 100_000):
        with multiplied_cluster(samples, instances) as (environment, traffic):
            times, peaks = zip(*(_examine(environment) for _ in range(ROUNDS)), strict=True)
        seconds, peak = statistics.median(times), max(peaks)
        verdict = "met" if seconds < LIMIT_SECONDS and peak < LIMIT_MB else "MISSED"
        lines.append(
            f"| {instances:,} | {seconds:.2f} s | {peak:.0f} MB | {traffic.requests.value / ROUNDS:,.0f} "
            f"| {traffic.sent_bytes.value / ROUNDS / 1e6:.0f} MB "
            f"| {LIMIT_SECONDS} s, {LIMIT_MB} MB: {verdict} |"
        )
    return "\n".join(lines)
