"""How long what has ended is kept. Durations are nanoseconds."""

from msgspec import Struct

from muster.text.duration import HOUR, MINUTE


class RecordRetention(Struct, frozen=True, kw_only=True):
    """The server's. The names are those of the config's keys."""

    job_gc_interval: int = 5 * MINUTE
    job_gc_threshold: int = 4 * HOUR
    eval_gc_threshold: int = HOUR
    batch_eval_gc_threshold: int = 24 * HOUR
    deployment_gc_threshold: int = HOUR
    node_gc_threshold: int = 24 * HOUR


class RecordCaps(Struct, frozen=True, kw_only=True):
    """How many ended records the server keeps for their whole time. The oldest of any more go early."""

    ended_jobs: int = 10_000  # In the cluster, purged ones too.
    # Of each job, besides those that are still needed.
    allocations: int = 100  # And as many again as the job asks for.
    evaluations: int = 100
    deployments: int = 20
    grace: int = MINUTE  # Whoever waits for an outcome has this long to read it.


class FolderRetention(Struct, frozen=True, kw_only=True):
    """A node's. The names are those of the config's keys."""

    gc_interval: int = MINUTE
    gc_max_allocs: int = 50
    gc_disk_usage_threshold: float = 80  # Percent.
    gc_inode_usage_threshold: float = 70
