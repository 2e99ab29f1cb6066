"""What this machine has."""

import hashlib
import os
import platform
import re
import shutil
import signal
import socket
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import psutil

from muster.host.interfaces import default_route_interface, interface_addresses
from muster.model.interface import InterfaceAddress

_FALLBACK_MHZ = 1000
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64", "armv6l": "arm", "armv7l": "arm", "i686": "386"}


class FingerprintError(Exception):
    """The machine lacks something that the config names."""


def cores() -> tuple[int, ...]:
    """Those that this process may run on, and so its tasks too."""
    if hasattr(os, "sched_getaffinity"):
        return tuple(sorted(os.sched_getaffinity(0)))
    return tuple(range(psutil.cpu_count() or 1))


def core_mhz() -> int:
    frequency = None
    with suppress(OSError, NotImplementedError, AttributeError):
        frequency = psutil.cpu_freq()
    per_core = (frequency.max or frequency.current) if frequency else 0
    return int(per_core) or _FALLBACK_MHZ


def memory_mb() -> int:
    return psutil.virtual_memory().total >> 20


def disk_mb(folder: Path) -> int:
    """All of it, and not what is free, which would count the running tasks' files twice."""
    return shutil.disk_usage(folder).total >> 20


def best_address(addresses: Iterable[InterfaceAddress], ip_version: int) -> InterfaceAddress | None:
    """The first that others can reach, and of this version if there is one."""
    return min(
        addresses,
        key=lambda each: (
            each.address.is_link_local,
            each.address.version != ip_version,
            not each.has_default_route,
            "up" not in each.flags,
        ),
        default=None,
    )


def task_address(interface: str, ip_version: int = 4) -> tuple[str, str]:
    """An interface and its IP address: the one named, or else that of the default route, or loopback."""
    present = interface_addresses()
    loopback = (each.name for each in present if each.address.is_loopback)
    interface = interface or default_route_interface() or next(loopback, "lo")
    if not (best := best_address((each for each in present if each.name == interface), ip_version)):
        usable = ", ".join(dict.fromkeys(each.name for each in present)) or "none"
        raise FingerprintError(
            f'network_interface "{interface}" has no address here; these have one: {usable}'
        )
    return interface, str(best.address.ip)


def attributes(data_folder: Path) -> dict[str, str]:
    """Under Nomad's names."""
    release: dict[str, str] = {}
    with suppress(OSError):
        release = platform.freedesktop_os_release()
    model = re.search(r"^model name\s*: (.*)", _read("/proc/cpuinfo"), re.MULTILINE)
    numa = {
        f"numa.{node.name}.cores": _read(node / "cpulist")
        for node in Path("/sys/devices/system/node").glob("node[0-9]*")
    }
    found = {
        **numa,
        "numa.node.count": str(len(numa) or 1),
        "cpu.arch": _ARCHITECTURES.get(platform.machine(), platform.machine()),
        "cpu.modelname": model[1] if model else "",
        "cpu.numcores": str(psutil.cpu_count() or 1),
        "kernel.arch": platform.machine(),
        "kernel.name": platform.system().lower(),
        "kernel.version": platform.release(),
        "os.cgroups.version": _cgroups_version(),
        "os.name": release.get("ID", ""),
        "os.signals": ",".join(signal.Signals.__members__),
        "os.version": release.get("VERSION_ID", ""),
        "unique.hostname": socket.gethostname(),
        "unique.storage.volume": _volume(data_folder),
    }
    return {name: value for name, value in found.items() if value}


def boot_id() -> str:
    return _read("/proc/sys/kernel/random/boot_id") or str(int(psutil.boot_time()))


def home(data_folder: Path) -> str:
    """Names this folder on this machine, whatever the folder holds."""
    place = f"{_read('/etc/machine-id')}\0{socket.gethostname()}\0{data_folder}"
    return hashlib.sha256(place.encode(errors="replace")).hexdigest()[:32]


def _cgroups_version() -> str:
    if _read("/sys/fs/cgroup/cgroup.controllers"):
        return "2"
    return "1" if Path("/sys/fs/cgroup/memory").is_dir() else ""


def _volume(folder: Path) -> str:
    folder = folder.resolve()
    holding = [each for each in psutil.disk_partitions(all=True) if folder.is_relative_to(each.mountpoint)]
    return max(holding, key=lambda each: len(each.mountpoint)).device if holding else ""


def _read(path: str | Path) -> str:
    try:
        return Path(path).read_text(errors="replace").strip()
    except OSError:
        return ""
