"""What a machine and its tasks use, as Nomad's JSON."""

from collections.abc import Collection
from typing import Any

from muster.model.usage import AllocationUsage, CpuShare, Disk, HostUsage, TaskUsage
from muster.text.duration import SECOND


def host_usage_to_wire(usage: HostUsage) -> dict[str, Any]:
    memory = usage.reading.memory
    cores = [_core(number, share, usage.core_mhz) for number, share in enumerate(usage.cores)]
    return {
        "AllocDirStats": _disk(usage.reading.allocation_disk),
        "CPU": cores,
        "CPUTicksConsumed": sum(core["TotalTicks"] for core in cores),
        "DeviceStats": None,
        "DiskStats": [_disk(disk) for disk in usage.reading.disks],
        "Memory": {
            "Available": memory.available,
            "Free": memory.free,
            "Total": memory.total,
            "Used": memory.used,
        },
        "Timestamp": usage.time,
        "Uptime": usage.reading.uptime // SECOND,
    }


def allocation_usage_to_wire(usage: AllocationUsage, only_task: str) -> dict[str, Any]:
    tasks = {name: task for name, task in usage.tasks.items() if only_task in ("", name)}
    return {
        "ResourceUsage": _together(tasks.values(), usage.core_mhz),
        "Tasks": {
            name: {"Pids": {}, "ResourceUsage": _together([task], usage.core_mhz), "Timestamp": usage.time}
            for name, task in tasks.items()
        },
        "Timestamp": usage.time if tasks else 0,
    }


def _core(number: int, share: CpuShare, core_mhz: float) -> dict[str, Any]:
    busy = share.user + share.system
    return {
        "CPU": f"cpu{number}",
        "Idle": share.idle,
        "System": share.system,
        "TotalPercent": busy,
        "TotalTicks": busy / 100 * core_mhz,
        "User": share.user,
    }


def _disk(disk: Disk) -> dict[str, Any]:
    return {
        "Available": disk.available,
        "Device": disk.device,
        "InodesUsedPercent": 100 * disk.used_inodes / max(disk.inodes, 1),
        "Mountpoint": disk.mount_point,
        "Size": disk.size,
        "Used": disk.used,
        "UsedPercent": 100 * disk.used / max(disk.used + disk.available, 1),
    }


def _together(tasks: Collection[TaskUsage], core_mhz: float) -> dict[str, Any]:
    user = sum((task.cpu.user for task in tasks), 0.0)
    system = sum((task.cpu.system for task in tasks), 0.0)
    return {
        "CpuStats": {
            "Measured": ["System Mode", "User Mode", "Percent"] if tasks else None,
            "Percent": user + system,
            "SystemMode": system,
            "ThrottledPeriods": 0,
            "ThrottledTime": 0,
            "TotalTicks": (user + system) / 100 * core_mhz,
            "UserMode": user,
        },
        "DeviceStats": [],
        "MemoryStats": {
            **dict.fromkeys(("Cache", "KernelMaxUsage", "KernelUsage", "MappedFile", "MaxUsage", "Usage"), 0),
            "Measured": ["RSS", "Swap"] if tasks else None,
            "RSS": sum(task.resident for task in tasks),
            "Swap": sum(task.swapped for task in tasks),
        },
    }
