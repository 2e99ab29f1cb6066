"""What this machine uses. It blocks."""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from muster.model.usage import CpuTime, Disk, HostReading, Memory
from muster.text.decoding import encodable
from muster.text.duration import SECOND


def read_host(data_folder: Path) -> HostReading:
    """Raises OSError."""
    memory = psutil.virtual_memory()
    disks = []
    for partition in psutil.disk_partitions():  # Only local devices: a network's file system may hang.
        with suppress(OSError):
            disks.append(_disk(partition.mountpoint, partition.device, partition.mountpoint))
    return HostReading(
        cores=[_cpu_time(times) for times in psutil.cpu_times(percpu=True)],
        memory=Memory(total=memory.total, available=memory.available, used=memory.used, free=memory.free),
        disks=disks,
        allocation_disk=_disk(str(data_folder), "", ""),
        uptime=max(time.time_ns() - int(psutil.boot_time()) * SECOND, 0),
    )


def _cpu_time(times: Any) -> CpuTime:
    def total(*names: str) -> int:
        return int(sum(getattr(times, name, 0) for name in names) * SECOND)

    user, system, idle = total("user", "nice"), total("system", "irq", "softirq"), total("idle", "iowait")
    return CpuTime(user=user, system=system, idle=idle, elapsed=user + system + idle + total("steal"))


def _disk(path: str, device: str, mount_point: str) -> Disk:
    found = os.statvfs(path)
    return Disk(
        device=encodable(device),
        mount_point=encodable(mount_point),
        size=found.f_blocks * found.f_frsize,
        used=(found.f_blocks - found.f_bfree) * found.f_frsize,
        available=found.f_bavail * found.f_frsize,
        inodes=found.f_files,
        used_inodes=found.f_files - found.f_ffree,
    )
