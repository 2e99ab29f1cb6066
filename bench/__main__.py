"""`make bench`: prints its tables. Run it as root, on a machine that does nothing else meanwhile."""

import platform
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

from bench import contenders, work
from bench.acls import acls_table
from bench.doctor import doctor_table
from bench.etcd_scale import etcd_scale_table
from bench.failover import failover_table
from bench.history import history_table
from bench.isolated import exec_table
from bench.metrics import metrics_table
from bench.mirror import mirror_table
from bench.placements import placements_table, scale_table
from bench.reads import reads_table
from bench.rollout import rollout_table
from bench.silence import silence_table
from bench.ui import ui_table
from bench.withdrawal import withdrawal_table
from tests.harness.network import private_network
from tests.harness.programs import NOMAD_VERSION, require, require_nomad

CLI_LIMIT_MS = 150


def measure(contender):
    """By the name of the work: the figure, its unit, and how many times better than Nomad it should be."""
    many_ms, each_mb, idle_mb = work.start_many(contender)  # First, while the agent's memory is fresh.
    return {
        "Submit to a task that answers": (work.submit_to_answer(contender), "ms", 3),
        "Crash to unlisted": (work.crash_to_unlisted(contender), "ms", 2),
        f"Start {work.MANY} tasks": (many_ms, "ms", 10),
        "Memory for each task": (each_mb, "MB", 50),
        "Memory of an idle agent": (idle_mb, "MB", None),
        **{f"CLI: {name}": (ms, "ms", None) for name, ms in work.cli_commands(contender).items()},
    }


def verdict(name, ours, theirs, factor):
    if factor:
        return f"{factor}x: {'met' if ours * factor <= theirs else 'MISSED'}"
    if name.startswith("CLI"):
        return f"under {CLI_LIMIT_MS} ms: {'met' if ours < CLI_LIMIT_MS else 'MISSED'}"
    return ""


def figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def agents_table(folder):
    folder.mkdir()
    results = []
    for start in (contenders.nomad, contenders.muster):
        with start(folder / start.__name__) as contender:
            results.append(measure(contender))
    lines = [f"| Work | Nomad {NOMAD_VERSION} | Muster | Ratio | Target |", "|---|---|---|---|---|"]
    for name, (ours, unit, factor) in results[1].items():
        theirs = results[0][name][0]
        ratio = f"{theirs / ours:.1f}x" if ours > 0 else "no growth"
        cells = (
            name,
            f"{figure(theirs)} {unit}",
            f"{figure(ours)} {unit}",
            ratio,
            verdict(name, ours, theirs, factor),
        )
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def main():
    tables = {
        "agents": agents_table,
        "exec": exec_table,
        "reads": reads_table,
        "acls": acls_table,
        "doctor": doctor_table,
        "metrics": metrics_table,
        "placements": placements_table,
        "scale": scale_table,
        "etcd-scale": etcd_scale_table,
        "history": history_table,
        "mirror": mirror_table,
        "withdrawal": withdrawal_table,
        "rollout": rollout_table,
        "silence": silence_table,
        "failover": failover_table,
        "ui": ui_table,
    }
    chosen = sys.argv[1:] or list(tables)
    if not set(chosen) <= tables.keys():
        sys.exit(f"The benchmarks are: {', '.join(tables)}")
    require_nomad()
    require("busybox")
    memory_gib = psutil.virtual_memory().total / 2**30
    print(f"{psutil.cpu_count()} cores, {memory_gib:.0f} GiB, Python {platform.python_version()}")
    # Not under /tmp, which may be in memory: both sides must pay for their writes.
    with tempfile.TemporaryDirectory(prefix="bench-", dir="/var/tmp") as folder, private_network():
        for name in chosen:
            print(f"\nMeasuring: {name}\n", flush=True)
            print(tables[name](Path(folder, name)), flush=True)


if __name__ == "__main__":
    try:
        main()
    except (pytest.skip.Exception, pytest.fail.Exception) as missing:
        sys.exit(f"Cannot run the benchmark: {missing}")
