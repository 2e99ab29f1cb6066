"""Values that the model can hold but Muster cannot act on yet. To support one, delete its line."""

from msgspec import Struct

from muster.jobspec.errors import Place, quote
from muster.model.job import Group, Job
from muster.model.policy import MigrateStrategy, UpdateStrategy
from muster.model.service import Service
from muster.text.duration import format_duration

_UNSUPPORTED = "is not supported yet"


def refuse_unsupported(job: Job, place: Place) -> None:
    """A value that Nomad does not know either is left to validation."""
    _refuse(place, "type", job.type, ("system", "sysbatch"))
    _allow(place, "node_pool", job.node_pool, ("default", "all"))
    for group in job.task_groups:
        _refuse_in_group(job, group, place.block("group", group.name))


def _refuse_in_group(job: Job, group: Group, place: Place) -> None:
    if job.type == "service":
        _default_or_off(place.at("update"), group.update, UpdateStrategy())
        _default_or_off(place.at("migrate"), group.migrate, MigrateStrategy())
    place.require(not group.ephemeral_disk.sticky, "ephemeral_disk.sticky", _UNSUPPORTED)
    place.require(not group.ephemeral_disk.migrate, "ephemeral_disk.migrate", _UNSUPPORTED)
    for network in group.networks:
        network_place = place.block("network", "")
        _allow(network_place, "mode", network.mode, ("", "host"))
        for port in (*network.reserved_ports, *network.dynamic_ports):
            port_place = network_place.block("port", port.label)
            port_place.require(port.to in (0, port.value), "to", _UNSUPPORTED)
            _allow(port_place, "host_network", port.host_network, ("default",))
    for service in group.services:
        _refuse_in_service(service, place.block("service", service.name))
    for task in group.tasks:
        for service in task.services:
            _refuse_in_service(service, place.block("task", task.name).block("service", service.name))


def _refuse_in_service(service: Service, place: Place) -> None:
    _refuse(place, "on_update", service.on_update, ("ignore", "ignore_warnings"))
    for check in service.checks:
        check_place = place.block("check", check.name)
        if check.on_update != service.on_update:
            _refuse(check_place, "on_update", check.on_update, ("ignore", "ignore_warnings"))


def _refuse(place: Place, name: str, value: str, unsupported: tuple[str, ...]) -> None:
    place.require(value not in unsupported, name, f"{quote(value)} {_UNSUPPORTED}")


def _allow(place: Place, name: str, value: str, supported: tuple[str, ...]) -> None:
    place.require(value in supported, name, f"{quote(value)} {_UNSUPPORTED}")


def _default_or_off(place: Place, policy: UpdateStrategy | MigrateStrategy | None, defaults: Struct) -> None:
    if policy is None or policy.max_parallel == 0:
        return
    for name in policy.__struct_fields__:
        if getattr(policy, name) != (default := getattr(defaults, name)):
            is_duration = name.endswith(("stagger", "_time", "_deadline"))
            shown = format_duration(default) if is_duration else str(default).lower()
            place.at(name).report(f"{_UNSUPPORTED} at any value but its default, {shown}")
