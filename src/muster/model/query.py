"""What templates ask the catalog, and what it answers."""

from msgspec import Struct


class MembersQuery(Struct, frozen=True, tag=True):
    """The instances of one service in the allocation's namespace: `nomadService`."""

    name: str

    def __str__(self) -> str:
        return f"nomad.service({self.name})"


class NamesQuery(Struct, frozen=True, tag=True):
    """The services of the allocation's namespace: `nomadServices`."""

    def __str__(self) -> str:
        return "nomad.services"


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


Query = MembersQuery | NamesQuery

Answer = tuple[Member | ServiceName, ...]
"""Members sorted by id for a MembersQuery; names sorted by name for a NamesQuery."""
