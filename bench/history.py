"""What the history adds to a commit, and its memory when it is full."""

import time
import tracemalloc

from muster.control.cluster import found_cluster
from muster.history.limits import LIMITS
from muster.history.recording import Write, record_history
from muster.host.runtime import SystemRuntime
from muster.model.entry import Offer
from muster.model.history import HistoryPage
from muster.model.host import Host
from muster.model.moment import Moment, new_id
from muster.model.outside import OutsideService
from muster.server.records import from_rows, to_rows
from muster.server.replica import Replica
from muster.state.changes import Changes
from muster.state.state import State

_RANDOM = SystemRuntime().random


def commit(replica, records):
    """As the committer's, without a store. The processor's seconds in all, and for the history."""
    working, changes, index = replica.working, Changes(records), replica.working.index + 1
    start = time.process_time()
    working.apply(changes, index)
    update = replica.catalog.prepare(working, [changes])
    for each in (changes, Changes(update.marks)):
        to_rows(working, [each])
    middle = time.process_time()
    write = Write(replica.committed, replica.catalog, working, [changes], update)
    history = record_history(write, time.time_ns())
    to_rows(working, [history])
    for state in (working, replica.committed):
        state.apply(history, index)
    own = time.process_time() - middle
    working.apply(Changes(update.marks), index)
    replica.committed.apply(Changes([*records, *update.marks]), index)
    replica.catalog.apply(update)
    return time.process_time() - start, own


def founded():
    replica = Replica()
    cluster = found_cluster(replica.working, Moment(index=1, time=0, random=_RANDOM))
    commit(replica, cluster.put)
    commit(replica, [Host(name="far", id="", address="::1", create_index=1, modify_index=1)])
    return replica


def instances(count, services):
    """With ids as long as a workload's."""
    ids = (f"_nomad-task-{new_id(_RANDOM)}-group-app-web-http" for _ in range(count))
    return [
        OutsideService(host="far", offer=Offer(id=each, name=f"web-{_RANDOM.randrange(services)}"))
        for each in ids
    ]


def megabytes_on_a_follower(replica):
    """A leader has less, since its changes share their texts with the catalog."""
    rows = to_rows(replica.committed, [Changes(list(replica.committed.history))])
    states = (State(), State())
    tracemalloc.start()
    pages = Changes(from_rows(states[0], rows).written(HistoryPage))
    for state in states:
        state.apply(pages, 1)
    size, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return size / 1e6


def history_table(_folder):
    lines = [
        "| Instances a commit | Services | A commit | Of it, the history | Changes kept | Their memory |"
    ]
    lines.append("|---|---|---|---|---|---|")
    for size, services in ((50_000, 1), (50_000, 2_000), (100, 100), (100, 2_000)):
        replica, count = founded(), max(LIMITS.cluster * 3 // 2 // size, 1)
        spent = [commit(replica, instances(size, services)) for _ in range(count)]
        whole, own = (sum(each) / count * 1000 for each in zip(*spent, strict=True))
        kept, megabytes = replica.committed.history.weight, megabytes_on_a_follower(replica)
        lines.append(
            f"| {size:,} | {services:,} | {whole:,.1f} ms | {own:,.1f} ms | {kept:,} | {megabytes:.0f} MB |"
        )
    return "\n".join(lines)
