"""What the bridge has read from a real Consul. That Consul owns these facts, and the leader copies them."""

from typing import ClassVar

from msgspec import Struct

from muster.model.entry import HealthCheck, Offer
from muster.model.host import Host

MIRRORED_KEY = "muster-mirrored"  # In the meta of each such service and node, as Muster shows them.

MirrorKey = tuple[str, str]
"""A node's name in lower case, and a service's id, or "" for the node itself."""


class Mirrored(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """An instance, or a node.

    Each has all that is shown of it, so it depends on no other record. Above all it takes nothing from a
    Muster agent of the same name.
    """

    host: Host  # Without indexes.
    offer: Offer | None = None
    checks: tuple[HealthCheck, ...] = ()  # Its node's, and then its own. Without indexes.
    create_index: int = 0
    modify_index: int = 0  # Of its host and its offer.
    checks_index: int = 0

    @property
    def key(self) -> MirrorKey:
        return (self.host.key, self.offer.id if self.offer else "")


class MirrorHead(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """It is written only when something changes, so the leader may know a later time and index."""

    key: ClassVar[str] = "mirror"

    consul_index: int = 0
    confirmed_at: int = 0  # When the real Consul last gave the whole set, by the wall clock.
    trouble: str = ""  # Why it has not since.
