"""A job with every default filled in. It holds only what Muster can act on."""

from typing import Any

from msgspec import Struct, field

from muster.model.launch import Parameterized, Periodic
from muster.model.network import Network
from muster.model.placement import Affinity, Constraint, Spread
from muster.model.policy import (
    DisconnectStrategy,
    EphemeralDisk,
    MigrateStrategy,
    ReschedulePolicy,
    RestartPolicy,
    ScalingPolicy,
    UpdateStrategy,
)
from muster.model.service import Service
from muster.model.task import Task
from muster.model.volume import VolumeRequest

MAX_GROUP_COUNT = 50_000
_HOST_NETWORK = Network()

JobKey = tuple[str, str]
"""Namespace and id."""

VersionKey = tuple[str, str, int]
"""Namespace, id and `job_modify_index`. Unlike a version number, it is never reused after a purge."""


class Group(Struct, frozen=True, kw_only=True, rename="pascal", weakref=True):
    name: str
    count: int = 1
    tasks: tuple[Task, ...] = ()
    networks: tuple[Network, ...] = ()
    services: tuple[Service, ...] = ()
    meta: dict[str, str] = {}
    constraints: tuple[Constraint, ...] = ()
    affinities: tuple[Affinity, ...] = ()
    spreads: tuple[Spread, ...] = ()
    disconnect: DisconnectStrategy | None = None
    restart_policy: RestartPolicy = RestartPolicy()
    reschedule_policy: ReschedulePolicy = ReschedulePolicy()
    update: UpdateStrategy | None = None
    migrate: MigrateStrategy | None = None
    scaling: ScalingPolicy | None = None
    ephemeral_disk: EphemeralDisk = EphemeralDisk()
    volumes: dict[str, VolumeRequest] = {}
    shutdown_delay: int | None = None

    @property
    def network(self) -> Network:
        return self.networks[0] if self.networks else _HOST_NETWORK

    @property
    def has_sandbox(self) -> bool:
        """Its tasks share a network namespace of their own."""
        return self.network.mode in ("bridge", "none")

    @property
    def has_volumes_by_slot(self) -> bool:
        return any(each.per_alloc for each in self.volumes.values()) if self.volumes else False

    def task(self, name: str) -> Task | None:
        return next((task for task in self.tasks if task.name == name), None)


class Job(Struct, frozen=True, kw_only=True, rename="pascal"):
    id: str = field(name="ID")
    name: str = ""
    namespace: str = "default"
    region: str = "global"
    type: str = "service"  # service, batch, system or sysbatch
    priority: int = 50
    all_at_once: bool = False  # One scheduler decides, so no plan is ever cut short by a rival's.
    datacenters: tuple[str, ...] = ("*",)
    node_pool: str = "default"
    constraints: tuple[Constraint, ...] = ()
    affinities: tuple[Affinity, ...] = ()
    spreads: tuple[Spread, ...] = ()
    periodic: Periodic | None = None
    parameterized_job: Parameterized | None = None
    task_groups: tuple[Group, ...] = ()
    update: UpdateStrategy | None = None
    meta: dict[str, str] = {}
    ui: dict[str, Any] | None = field(default=None, name="UI")
    stop: bool = False

    # The server sets these for a job that another one launched.
    parent_id: str = field(default="", name="ParentID")
    dispatched: bool = False
    dispatch_idempotency_token: str = ""
    payload: bytes = b""

    # The server sets the rest when it stores a version.
    version: int = 0
    submit_time: int = 0
    create_index: int = 0
    job_modify_index: int = 0

    @property
    def key(self) -> JobKey:
        return (self.namespace, self.id)

    @property
    def version_key(self) -> VersionKey:
        return (self.namespace, self.id, self.job_modify_index)

    @property
    def is_batch(self) -> bool:
        """Its allocations run to completion."""
        return self.type in ("batch", "sysbatch")

    @property
    def is_system(self) -> bool:
        """It has one allocation on each node that suits it."""
        return self.type in ("system", "sysbatch")

    @property
    def is_parent(self) -> bool:
        """It runs nothing itself: jobs are launched from it."""
        return self.periodic is not None or (self.parameterized_job is not None and not self.dispatched)

    def group(self, name: str) -> Group | None:
        for group in self.task_groups:
            if group.name == name:
                return group
        return None
