"""One service of one allocation. Instances are derived, and never stored."""

from typing import Literal

from msgspec import Struct

from muster.model.query import Member

InstanceState = Literal["starting", "ready", "failing", "suspect", "draining"]

View = Literal["listed", "members", "all"]
"""What load balancers see, what `nomadService` sees, and everything."""

ServiceKey = tuple[str, str]
"""Namespace and name."""


class Instance(Struct, frozen=True, kw_only=True):
    entry: Member
    namespace: str
    create_index: int
    state: InstanceState
    reason: str
    is_listed: bool
    is_member: bool

    @property
    def service_key(self) -> ServiceKey:
        return (self.namespace, self.entry.name)

    def is_in(self, view: View) -> bool:
        return view == "all" or (self.is_listed if view == "listed" else self.is_member)


class ServiceMark(Struct, frozen=True, kw_only=True):
    """When each view of a service last changed. Stored, so that a restart moves no index."""

    namespace: str
    name: str
    indexes: dict[View, int]

    @property
    def key(self) -> ServiceKey:
        return (self.namespace, self.name)
