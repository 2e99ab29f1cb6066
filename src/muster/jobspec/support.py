"""Values that the model can hold but Muster cannot act on yet. To support one, delete its line."""

from muster.jobspec.errors import Place, quote
from muster.model.job import Group, Job

_UNSUPPORTED = "is not supported yet"


def refuse_unsupported(job: Job, place: Place) -> None:
    for group in job.task_groups:
        _refuse_in_group(group, place.block("group", group.name))


def _refuse_in_group(group: Group, place: Place) -> None:
    place.require(not group.ephemeral_disk.sticky, "ephemeral_disk.sticky", _UNSUPPORTED)
    place.require(not group.ephemeral_disk.migrate, "ephemeral_disk.migrate", _UNSUPPORTED)
    for network in group.networks:
        network_place = place.block("network", "")
        _allow(network_place, "mode", network.mode, ("", "host"))
        for port in (*network.reserved_ports, *network.dynamic_ports):
            port_place = network_place.block("port", port.label)
            port_place.require(port.to in (0, port.value), "to", _UNSUPPORTED)


def _allow(place: Place, name: str, value: str, supported: tuple[str, ...]) -> None:
    place.require(value in supported, name, f"{quote(value)} {_UNSUPPORTED}")
