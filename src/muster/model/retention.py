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


class FolderRetention(Struct, frozen=True, kw_only=True):
    """A node's. The names are those of the config's keys."""

    gc_interval: int = MINUTE
    gc_max_allocs: int = 50
    gc_disk_usage_threshold: float = 80  # Percent.
    gc_inode_usage_threshold: float = 70
