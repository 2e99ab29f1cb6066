"""`make bench`: prints the table of peers, or those named. Run it as root, on a machine that is quiet."""

import platform
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

from bench.acls import acls_table
from bench.doctor import doctor_table
from bench.etcd_scale import etcd_scale_table
from bench.failover import failover_table
from bench.growth import growth_table
from bench.history import history_table
from bench.isolated import exec_table
from bench.metrics import metrics_table
from bench.mirror import mirror_table
from bench.peers import peers_table
from bench.rollout import rollout_table
from bench.scale import scale_table
from bench.silence import silence_table
from bench.ui import ui_table
from bench.withdrawal import withdrawal_table
from tests.harness.network import private_network
from tests.harness.programs import require, require_nomad


def main():
    tables = {
        "peers": peers_table,
        "exec": exec_table,
        "acls": acls_table,
        "doctor": doctor_table,
        "metrics": metrics_table,
        "scale": scale_table,
        "growth": growth_table,
        "etcd-scale": etcd_scale_table,
        "history": history_table,
        "mirror": mirror_table,
        "withdrawal": withdrawal_table,
        "rollout": rollout_table,
        "silence": silence_table,
        "failover": failover_table,
        "ui": ui_table,
    }
    chosen = list(tables) if sys.argv[1:] == ["all"] else sys.argv[1:] or ["peers"]
    if not set(chosen) <= tables.keys():
        sys.exit(f"The benchmarks are: {', '.join(tables)}, or all")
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
