"""Durable placements a second, beside Nomad on five nodes."""

import signal
import time
from contextlib import ExitStack, closing, contextmanager

from bench.fleet import PATIENT, job, wait_until_placed
from tests.harness.muster import Cluster
from tests.harness.patient import open_ward

FEW_NODES, FEW_ALLOCATIONS, ROUNDS = 5, 2_000, 3


@contextmanager
def five_of_nomad(folder):
    with open_ward(folder) as ward:
        server = ward.start_nomad_server("127.0.0.1", server=PATIENT)
        yield server.api, [ward.start_nomad_client(server, f"127.0.0.{2 + n}") for n in range(FEW_NODES)]


@contextmanager
def five_of_muster(folder):
    room = {"cpu_total_compute": 100_000, "memory_total_mb": 100_000}
    ports = {"min_dynamic_port": 20_000, "max_dynamic_port": 32_000}
    with ExitStack() as stack:
        clusters = [stack.enter_context(closing(Cluster(folder))) for _ in range(2)]  # Four agents in each.
        server = clusters[0].start_server(**PATIENT)
        nodes = [clusters[n % 2].start_node(server, f"node-{n}", **room, **ports) for n in range(FEW_NODES)]
        yield server.api, nodes


def rate_on_five(start, folder):
    """The nodes are frozen, since Nomad would need 100 GB to run that many tasks."""
    folder.mkdir(parents=True)
    with start(folder) as (api, nodes):
        for node in nodes:
            node.process.send_signal(signal.SIGSTOP)
        begun = time.perf_counter()
        wait_until_placed(api, api.post("/v1/jobs", {"Job": job("many", FEW_ALLOCATIONS)})["EvalID"])
        elapsed = time.perf_counter() - begun
        assert len(api.get("/v1/job/many/allocations")) == FEW_ALLOCATIONS
        return FEW_ALLOCATIONS / elapsed
