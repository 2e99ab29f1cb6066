"""The rules for a group's network, and its tasks' older ones."""

from muster.jobspec.errors import Place, quote
from muster.jobspec.validate_names import require_unique, validate_variable_names
from muster.model.job import Group, Job


def validate_network(job: Job, group: Group, place: Place) -> None:
    """`place` is the group's."""
    place.require(len(group.networks) <= 1, "network", "may be given only once")
    for network in group.networks:
        inside = place.block("network", "")
        ports = (*network.reserved_ports, *network.dynamic_ports)
        require_unique("port", (port.label for port in ports), inside)
        validate_variable_names((port.label for port in ports), inside.at("port"))
        holders: dict[tuple[str, int], str] = {}
        for port in network.reserved_ports:
            static = inside.block("port", port.label).at("static")
            if not 1 <= port.value <= 65535:
                static.report(f"must be from 1 to 65535, not {port.value}")
            elif (holder := holders.setdefault((port.host_network, port.value), port.label)) != port.label:
                static.report(f"{port.value} is already taken by port {quote(holder)}")
        for port in network.dynamic_ports:
            inside.block("port", port.label).require(
                not port.value, "static", "is set, so the port belongs in ReservedPorts, not DynamicPorts"
            )
