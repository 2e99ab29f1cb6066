"""What the engine is asked to create for a task."""

from pathlib import Path
from typing import Any

from muster.drivers.docker.config import Config
from muster.drivers.docker.mounts import mount_fields
from muster.drivers.docker.networking import add_network, environment_of
from muster.drivers.docker.privileges import privilege_fields
from muster.drivers.docker.settings import DockerSettings
from muster.drivers.driver import DriverError
from muster.model.interpolation import interpolate
from muster.model.process import Launch

_MEBIBYTE = 1024 * 1024
_LEAST_LOG_MB = 16


def creation_request(
    launch: Launch, config: Config, settings: DockerSettings, engine_cores: int, folder: Path
) -> dict[str, Any]:
    """`folder` is for files of the container's own. Blocks."""
    command = [config["command"]] if config.get("command") else []
    host = {
        **privilege_fields(launch, config, settings),
        **_memory(launch, config),
        **_processor(launch, config, engine_cores),
        "PidsLimit": _pids_limit(config.get("pids_limit", 0), settings.pids_limit),
        "LogConfig": _logging(launch, config, settings),
        "Ulimits": [_ulimit(name, value) for name, value in config.get("ulimit", {}).items()],
        "Sysctls": config.get("sysctl"),
        "StorageOpt": config.get("storage_opt"),
        "ShmSize": config.get("shm_size", 0),
        "OomScoreAdj": config.get("oom_score_adj", 0),
        "GroupAdd": config.get("group_add"),
        "ReadonlyRootfs": config.get("readonly_rootfs", False),
        "Init": config.get("init"),
    }
    request = {
        "Image": image_of(config),
        "Entrypoint": config.get("entrypoint") or None,
        "Cmd": [*command, *config.get("args", ())] or None,
        "Env": environment_of(launch, config),
        "User": launch.user,
        "WorkingDir": config.get("work_dir", ""),
        "Tty": config.get("tty", False),
        "OpenStdin": config.get("interactive", False),
        "Labels": {
            interpolate(name, launch.environment): value for name, value in config.get("labels", {}).items()
        },
        "Healthcheck": {"Test": ["NONE"]} if config.get("healthchecks", {}).get("disable") else None,
        "HostConfig": host,
    }
    host |= mount_fields(launch, config, settings, add_network(request, launch, config, folder))
    return request


def image_of(config: Config) -> str:
    return str(config["image"]).removeprefix("https://")


def _memory(launch: Launch, config: Config) -> dict[str, int]:
    reserved, most = launch.limits.memory_mb, launch.limits.memory_max_mb
    most = 0 if most < 0 else max(reserved, most, config.get("memory_hard_limit", 0))
    return {
        "Memory": most * _MEBIBYTE,
        "MemorySwap": most * _MEBIBYTE,  # It includes the memory, so there is no swap.
        "MemoryReservation": 0 if most == reserved else reserved * _MEBIBYTE,
    }


def _processor(launch: Launch, config: Config, cores: int) -> dict[str, Any]:
    limits = launch.limits
    fields = {
        "CpuShares": min(max(limits.cpu, 2), 262144) if limits.cpu else 0,  # The kernel's bounds.
        "CpusetCpus": ",".join(map(str, launch.cores)) or config.get("cpuset_cpus", ""),
    }
    if config.get("cpu_hard_limit") and limits.node_cpu:
        period = config.get("cpu_cfs_period") or 100_000
        fields |= {"CpuPeriod": period, "CpuQuota": max(period * cores * limits.cpu // limits.node_cpu, 1000)}
    return fields


def _pids_limit(asked: int, allowed: int) -> int | None:
    if 0 < allowed < asked:
        raise DriverError(f"pids_limit is {asked}, and this node allows at most {allowed}")
    return asked or allowed or None


def _ulimit(name: str, value: str) -> dict[str, Any]:
    soft, _, hard = value.partition(":")
    return {"Name": name, "Soft": int(soft), "Hard": int(hard or soft)}


def _logging(launch: Launch, config: Config, settings: DockerSettings) -> dict[str, Any]:
    own = config.get("logging", {})
    if (kind := own.get("type") or own.get("driver")) or own.get("config"):
        return {"Type": kind or "json-file", "Config": own.get("config")}
    if settings.log_driver or settings.log_options:
        return {"Type": settings.log_driver or "json-file", "Config": settings.log_options}
    # The engine's copy bridges an absence of the agent, so it is as large as what the job keeps.
    size = max(launch.log_config.max_files * launch.log_config.max_file_size_mb, _LEAST_LOG_MB)
    return {"Type": "json-file", "Config": {"max-size": f"{size}m", "max-file": "2"}}
