"""Whether this machine can make bridge networks. It only looks, and it blocks."""

import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path

from muster.drivers.driver import DriverError
from muster.model.driver import DriverHealth
from muster.node.network import bridges
from muster.node.network.marks import Marks
from muster.node.network.plugins import NEEDED, find_plugin
from muster.node.network.programs import missing_programs
from muster.node.network.settings import NetworkSettings

_NET_ADMIN, _SYS_ADMIN = 1 << 12, 1 << 21
_VERSION_SECONDS = 5


def examine(settings: NetworkSettings, marks: Marks) -> DriverHealth:
    if sys.platform != "linux":
        return DriverHealth(is_detected=False, trouble="bridge networks need Linux")
    paths = {name: path for name in (*NEEDED, "host-local") if (path := find_plugin(name, settings.cni_path))}
    if missing := [name for name in NEEDED if name not in paths]:
        where = ":".join(settings.cni_path)
        trouble = f"the CNI plugins {', '.join(missing)} are not in client.cni_path ({where})"
        return DriverHealth(is_detected=False, trouble=trouble)
    if not _is_privileged():
        return DriverHealth(is_detected=False, trouble="bridge networks need an agent that runs as root")
    with ThreadPoolExecutor(len(paths)) as threads:
        versions = threads.map(lambda path: _version(path, path.stat().st_mtime_ns), paths.values())
    attributes = {f"plugins.cni.version.{name}": each for name, each in zip(paths, versions, strict=True)}
    attributes["nomad.bridge.hairpin_mode"] = str(settings.has_hairpin).lower()
    return DriverHealth(trouble=_trouble(settings, marks), attributes=attributes)


def _trouble(settings: NetworkSettings, marks: Marks) -> str:
    if missing := missing_programs():
        return f"bridge networks need these programs, which are not on the PATH: {', '.join(missing)}"
    try:
        if not bridges.find_own(marks.bridge_mac)[0]:
            bridges.choose(settings)
    except DriverError as error:
        return "" if bridges.find_own(marks.bridge_mac)[0] else str(error)  # It may have just been made.
    return ""


def _is_privileged() -> bool:
    held = re.search(r"CapEff:\s*(\w+)", Path("/proc/self/status").read_text())
    return held is not None and all(int(held[1], 16) & each for each in (_NET_ADMIN, _SYS_ADMIN))


@lru_cache(maxsize=32)
def _version(path: Path, _modified: int) -> str:
    """A plugin that is given no command says what it is. Debian's say "unknown" themselves."""
    try:
        done = subprocess.run(
            [path], env={}, input=b"", capture_output=True, timeout=_VERSION_SECONDS, check=False
        )
    except (OSError, subprocess.TimeoutExpired):
        return "unknown"
    found = re.search(rb"plugin (?:version )?(v?\d[\w.+-]*)", done.stderr + done.stdout)
    return found[1].decode() if found else "unknown"
