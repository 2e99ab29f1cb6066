"""A machine that runs tasks."""

from typing import Literal

from msgspec import Struct


class Capacity(Struct, frozen=True, kw_only=True):
    cpu: int = 0  # MHz
    memory_mb: int = 0
    disk_mb: int = 0

    def __add__(self, other: "Capacity") -> "Capacity":
        return Capacity(
            cpu=self.cpu + other.cpu,
            memory_mb=self.memory_mb + other.memory_mb,
            disk_mb=self.disk_mb + other.disk_mb,
        )

    def __neg__(self) -> "Capacity":
        return Capacity(cpu=-self.cpu, memory_mb=-self.memory_mb, disk_mb=-self.disk_mb)

    def exceeded_by(self, need: "Capacity") -> str:
        """The first dimension that is too small, or "" if the need fits."""
        if need.cpu > self.cpu:
            return "cpu"
        if need.memory_mb > self.memory_mb:
            return "memory"
        return "disk" if need.disk_mb > self.disk_mb else ""


class NodeProfile(Struct, frozen=True, kw_only=True):
    """What a node says about itself."""

    id: str
    name: str
    datacenter: str
    region: str
    address: str  # The IP address of its tasks' ports.
    interface: str = ""
    http_address: str = ""
    home: str = ""  # A digest of the machine and the data folder's path. It survives a wipe, unlike `id`.
    capacity: Capacity
    min_dynamic_port: int = 20000
    max_dynamic_port: int = 32000
    drivers: tuple[str, ...] = ()
    attributes: dict[str, str] = {}
    meta: dict[str, str] = {}


class NodeEvent(Struct, frozen=True, kw_only=True):
    message: str
    time: int
    index: int


class Node(Struct, frozen=True, kw_only=True):
    profile: NodeProfile
    secret_digest: str
    incarnation: int  # Counts the starts of its agent.
    status: Literal["ready", "down"]
    status_time: int
    events: tuple[NodeEvent, ...] = ()
    create_index: int
    modify_index: int

    @property
    def key(self) -> str:
        return self.profile.id
