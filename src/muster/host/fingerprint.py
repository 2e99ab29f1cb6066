"""What this machine has."""

import hashlib
import ipaddress
import platform
import shutil
import socket
from contextlib import suppress
from pathlib import Path

import psutil

from muster.host.interfaces import default_route_interface

_FALLBACK_MHZ = 1000
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


class FingerprintError(Exception):
    """The machine lacks something that the config names."""


def cpu_mhz() -> int:
    frequency = None
    with suppress(OSError, NotImplementedError, AttributeError):
        frequency = psutil.cpu_freq()
    per_core = (frequency.max or frequency.current) if frequency else 0
    return int(per_core or _FALLBACK_MHZ) * (psutil.cpu_count() or 1)


def memory_mb() -> int:
    return psutil.virtual_memory().total >> 20


def disk_mb(folder: Path) -> int:
    """All of it, and not what is free, which would count the running tasks' files twice."""
    return shutil.disk_usage(folder).total >> 20


def task_address(interface: str) -> tuple[str, str]:
    """An interface and its IP address: the one named, or else that of the default route, or loopback."""
    addresses = {
        name: sorted(
            (
                ipaddress.ip_address(entry.address.partition("%")[0])
                for entry in entries
                if entry.family in (socket.AF_INET, socket.AF_INET6)
            ),
            key=lambda address: (address.is_link_local, address.version),
        )
        for name, entries in psutil.net_if_addrs().items()
    }
    loopback = (name for name, found in addresses.items() if found and found[0].is_loopback)
    interface = interface or default_route_interface() or next(loopback, "lo")
    if not addresses.get(interface):
        usable = ", ".join(name for name, found in addresses.items() if found) or "none"
        raise FingerprintError(
            f'network_interface "{interface}" has no address here; these have one: {usable}'
        )
    return interface, str(addresses[interface][0])


def attributes() -> dict[str, str]:
    """Under Nomad's names."""
    release: dict[str, str] = {}
    with suppress(OSError):
        release = platform.freedesktop_os_release()
    return {
        "cpu.arch": _ARCHITECTURES.get(platform.machine(), platform.machine()),
        "cpu.numcores": str(psutil.cpu_count() or 1),
        "kernel.arch": platform.machine(),
        "kernel.name": platform.system().lower(),
        "kernel.version": platform.release(),
        "os.name": release.get("ID", ""),
        "os.version": release.get("VERSION_ID", ""),
        "unique.hostname": socket.gethostname(),
    }


def boot_id() -> str:
    return _read("/proc/sys/kernel/random/boot_id") or str(int(psutil.boot_time()))


def home(data_folder: Path) -> str:
    """Names this folder on this machine, whatever the folder holds."""
    place = f"{_read('/etc/machine-id')}\0{socket.gethostname()}\0{data_folder}"
    return hashlib.sha256(place.encode(errors="replace")).hexdigest()[:32]


def _read(path: str) -> str:
    try:
        return Path(path).read_text().strip()
    except OSError:
        return ""
