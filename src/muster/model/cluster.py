"""Records that belong to the cluster as a whole."""

from typing import ClassVar, Literal

from msgspec import Struct


class Cluster(Struct, frozen=True, kw_only=True):
    key: ClassVar[str] = "cluster"

    id: str
    epoch: int = 1  # Orders indexes across a restore from a backup.
    consul_datacenter: str = "dc1"  # One for the cluster, however many datacenters its nodes are in.
    # The index of every service that has no mark. It rises when marks are collected.
    service_index_floor: int = 1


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
