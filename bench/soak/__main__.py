"""`make soak`. Run it as root."""

import argparse
import os
import time

from bench.soak import verdict
from bench.soak.build import build
from bench.soak.churn import Churn
from bench.soak.samples import take_sample
from tests.harness.bridges import require_cni
from tests.harness.hosts import cluster_of_hosts
from tests.harness.long_runs import run_and_exit
from tests.harness.programs import require

_AGES = ("job_gc_threshold", "eval_gc_threshold", "batch_eval_gc_threshold", "deployment_gc_threshold")
_SERVER = {"job_gc_interval": "1s", **dict.fromkeys(_AGES, "1s")}
_CLIENT = {"cpu_total_compute": 10000, "memory_total_mb": 10000, "drain_delay": "100ms", "gc_interval": "1s"}
# uvloop remembers the last 2,048 addresses that it has connected to. With few ports, that soon stops growing.
_CLIENT |= {"min_dynamic_port": 20000, "max_dynamic_port": 20015}
_QUIET_SECONDS = 2  # Before a sample, for the nodes to hear what the server has forgotten.


def soak(folder, minutes, is_leaky):
    """Returns whether all is flat."""
    folder.chmod(0o755)  # Proxies run as another user.
    require_cni()
    require("haproxy")
    build(code := folder / "code", is_leaky=is_leaky)
    os.environ["PYTHONPATH"] = str(code)
    samples, types = [], []
    with cluster_of_hosts(folder, nodes=2, server=_SERVER, client=_CLIENT, prints_logs=False) as cluster:
        churn, start = Churn(cluster), time.monotonic()
        churn.begin()
        while time.monotonic() - start < minutes * 60 or len(samples) < verdict.FEWEST_SAMPLES:
            churn.lap()
            time.sleep(_QUIET_SECONDS)
            figures, objects = take_sample(cluster, code)
            samples.append(figures)
            types.append(objects)
            blocks = ", ".join(f"{each.name} {figures[each.name, 'blocks']}" for each in cluster.agents)
            print(f"Lap {len(samples)} at {time.monotonic() - start:.0f} s. Blocks: {blocks}", flush=True)
            with (folder / "samples.txt").open("a") as file:
                print((figures, objects), file=file)
        print(", ".join(f"{count} {what}" for what, count in churn.done.items()))
        print(f"The promise held after each of {len(samples)} laps.\n\n{verdict.table(samples)}\n")
    if leaks := verdict.leaks(samples):
        print(f"The objects that grew most:\n{verdict.growing_types(types)}")
    return not leaks


def main():
    parser = argparse.ArgumentParser(prog="make soak")
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--leak", action="store_true", help="plant one, to see the soak fail")
    options = parser.parse_args()
    run_and_exit("soak", lambda folder: not soak(folder, options.minutes, options.leak))


if __name__ == "__main__":
    main()
