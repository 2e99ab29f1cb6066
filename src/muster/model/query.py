"""What a node asks the catalog, for its templates, DNS and stale reads, and what the catalog answers."""

from typing import Literal

from msgspec import Struct

from muster.model.entry import Entry, HealthCheck, Place

ConsulView = Literal["catalog", "health", "passing", "names", "hosts", "checks", "anything"]
"""One service without its checks, with them, or where they all pass. The rest are of the whole catalog."""


class MembersQuery(Struct, frozen=True, tag=True):
    """The instances of one service in the allocation's namespace: `nomadService`."""

    name: str

    def __str__(self) -> str:
        return f"nomad.service({self.name})"


class NamesQuery(Struct, frozen=True, tag=True):
    """The services of the allocation's namespace: `nomadServices`."""

    def __str__(self) -> str:
        return "nomad.services"


class EntriesQuery(Struct, frozen=True, tag=True):
    """One service on Consul's face. The answer is one ServicePage."""

    name: str


class ConsulNamesQuery(Struct, frozen=True, tag=True):
    """The answer has a ServiceName for each service on Consul's face."""


class HostsQuery(Struct, frozen=True, tag=True):
    """The answer has a Place for each of Consul's nodes."""


class HostQuery(Struct, frozen=True, tag=True):
    """The answer is one HostPage, or empty."""

    name: str


class AddressQuery(Struct, frozen=True, tag=True):
    """The answer has each Entry that is at this address, if that is not its node's."""

    address: str


class Member(Struct, frozen=True, kw_only=True, tag=True):
    """An instance without its health, so that a flapping check changes no template."""

    id: str
    name: str
    node_id: str
    datacenter: str
    job_id: str
    allocation_id: str
    address: str
    port: int
    tags: tuple[str, ...]


class ServiceName(Struct, frozen=True, kw_only=True, tag=True):
    name: str
    tags: tuple[str, ...]


class ServicePage(Struct, frozen=True, kw_only=True, tag=True):
    indexes: dict[ConsulView, int]
    entries: tuple[Entry, ...]  # By node, and then by id.


class HostPage(Struct, frozen=True, kw_only=True, tag=True):
    place: Place
    checks: tuple[HealthCheck, ...]  # Those of the node as a whole.
    entries: tuple[Entry, ...]


Query = MembersQuery | NamesQuery | EntriesQuery | ConsulNamesQuery | HostsQuery | HostQuery | AddressQuery

Answer = tuple[Member | ServiceName | ServicePage | HostPage | Place | Entry, ...]
"""Sorted, by id or by name."""
