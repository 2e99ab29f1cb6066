"""Records that belong to the cluster as a whole."""

from typing import ClassVar, Literal

from msgspec import Struct

HELD = 'Scheduling is held until a restored snapshot is confirmed; see "muster operator snapshot review"'


class Restore(Struct, frozen=True, kw_only=True):
    """The latest time that the state was replaced by a snapshot's."""

    id: str  # Tells whoever asked for it, and lost the answer, that it was made.
    index: int
    time: int
    snapshot_index: int
    snapshot_time: int
    is_held: bool = True  # Until an operator confirms it, no node is given an order.
    held_since: int = 0  # If the snapshot was saved under a hold, the index of the restore that began that.

    @property
    def start_of_hold(self) -> int:
        """What has changed from this index on, the scheduler has not seen."""
        return self.held_since or self.index


class Cluster(Struct, frozen=True, kw_only=True):
    key: ClassVar[str] = "cluster"

    id: str
    epoch: int = 1  # Orders indexes across a restore from a backup.
    consul_datacenter: str = "dc1"  # One for the cluster, however many datacenters its nodes are in.
    # The index of every service that has no mark. It rises when marks are collected.
    service_index_floor: int = 1
    has_acls: bool = False  # As the leader is configured. Every other agent then asks for tokens too.
    restore: Restore | None = None
    former_ids: tuple[str, ...] = ()  # Of the clusters that it was restored over. Their nodes are welcome.

    @property
    def restore_index(self) -> int:
        """No answer has a lower index, as readers may have seen any of those from a store that is lost."""
        return self.restore.index if self.restore else 0

    @property
    def is_held(self) -> bool:
        return self.restore is not None and self.restore.is_held


class SchedulerConfig(Struct, frozen=True, kw_only=True):
    key: ClassVar[str] = "scheduler"

    algorithm: Literal["binpack", "spread"] = "binpack"
    memory_oversubscription: bool = False
    preempting_types: tuple[str, ...] = ("system",)  # Jobs of these types may evict less important ones.
    pause_eval_broker: bool = False
    reject_job_registration: bool = False
    create_index: int = 0
    modify_index: int = 0


class Namespace(Struct, frozen=True, kw_only=True):
    name: str
    description: str = ""
    meta: dict[str, str] = {}
    create_index: int = 0
    modify_index: int = 0

    @property
    def key(self) -> str:
        return self.name
