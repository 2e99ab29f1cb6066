"""Readings of what a machine and its tasks use. Sizes are bytes, and times are nanoseconds."""

from msgspec import Struct


class CpuTime(Struct, frozen=True, kw_only=True):
    """Counters, of which only the growth between two readings means anything."""

    user: int
    system: int
    idle: int = 0
    elapsed: int


class CpuShare(Struct, frozen=True, kw_only=True):
    """Percent of one core."""

    user: float
    system: float
    idle: float


class Memory(Struct, frozen=True, kw_only=True):
    total: int
    available: int
    used: int
    free: int


class Disk(Struct, frozen=True, kw_only=True):
    device: str
    mount_point: str
    size: int
    used: int
    available: int
    inodes: int
    used_inodes: int


class HostReading(Struct, frozen=True, kw_only=True):
    cores: list[CpuTime]
    memory: Memory
    disks: list[Disk]
    allocation_disk: Disk
    uptime: int


class TaskReading(Struct, frozen=True, kw_only=True):
    """Of a task's whole tree."""

    cpu: CpuTime
    resident: int
    swapped: int


class HostUsage(Struct, frozen=True, kw_only=True, tag=True):
    time: int
    core_mhz: float
    cores: list[CpuShare]
    reading: HostReading


class TaskUsage(Struct, frozen=True, kw_only=True):
    cpu: CpuShare
    resident: int
    swapped: int


class AllocationUsage(Struct, frozen=True, kw_only=True, tag=True):
    time: int
    core_mhz: float
    tasks: dict[str, TaskUsage]  # Those that run.


def share_between(before: CpuTime, after: CpuTime) -> CpuShare:
    """A counter can fall: a process that leaves a tree takes its time along."""

    def percent(earlier: int, later: int) -> float:
        elapsed = after.elapsed - before.elapsed
        return 100 * max(later - earlier, 0) / elapsed if elapsed > 0 else 0.0

    return CpuShare(
        user=percent(before.user, after.user),
        system=percent(before.system, after.system),
        idle=percent(before.idle, after.idle),
    )
