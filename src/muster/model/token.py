"""An ACL token. Its secret is not kept."""

import hashlib
import uuid
from typing import ClassVar, Literal

from msgspec import Struct

ANONYMOUS_ACCESSOR = "00000000-0000-0000-0000-000000000002"  # As in Consul.
ANONYMOUS_SECRET = "anonymous"


class Identities(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Consul's short cuts for the usual policy of a service or a node, by its name."""

    services: tuple[str, ...] = ()
    nodes: tuple[str, ...] = ()


class Invitation(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Which new nodes a join token admits. An empty field admits any."""

    node_name: str = ""
    node_pool: str = ""


class Token(Struct, frozen=True, kw_only=True, omit_defaults=True):
    accessor_id: str
    secret_digest: str
    name: str = ""
    type: Literal["client", "management", "join"] = "client"
    policies: tuple[str, ...] = ()  # By name. As in Nomad, they need not exist.
    roles: tuple[str, ...] = ()  # By id.
    identities: Identities = Identities()
    has_firm_links: bool = False  # As in Consul, a link ends with its policy, and passes to no namesake.
    invitation: Invitation | None = None  # Only of a join token, which opens no route.
    is_global: bool = False
    create_time: int
    expiration_time: int = 0  # 0 is never.
    create_index: int
    modify_index: int

    @property
    def key(self) -> str:
        return self.accessor_id

    @property
    def lifetime(self) -> int:
        """0 if it never expires."""
        return self.expiration_time and self.expiration_time - self.create_time

    def has_expired(self, now: int) -> bool:
        return 0 < self.expiration_time <= now


class Bootstrap(Struct, frozen=True, kw_only=True):
    """The first management token has been given out."""

    key: ClassVar[str] = "bootstrap"

    index: int


SECRET_BYTES = 16


def secret_from(unguessable: bytes) -> str:
    """It looks like a UUID, which clients expect, but all of its bits are random."""
    return str(uuid.UUID(bytes=unguessable))


def digest_of(secret: str) -> str:
    """A secret is random and long, so a slow or salted hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
