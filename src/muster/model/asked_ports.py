"""The ports that a group asks for, in its own network block and in its tasks' older ones."""

from muster.model.job import Group
from muster.model.network import Network, Port

AskedPort = tuple[str, Port]
"""With the name of the task whose block has it, or "" for the group's."""


def networks_of(group: Group) -> list[tuple[str, Network]]:
    own = [("", network) for network in group.networks]
    return own + [(task.name, network) for task in group.tasks for network in task.resources.networks]


def asked_ports(group: Group) -> tuple[AskedPort, ...]:
    """The static ones come first, so that no dynamic one can take their numbers."""
    networks = networks_of(group)
    return (
        *((owner, port) for owner, network in networks for port in network.reserved_ports),
        *((owner, port) for owner, network in networks for port in network.dynamic_ports),
    )
