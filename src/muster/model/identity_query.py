"""How a node asks for a task's identities, and what it is given."""

from msgspec import Struct


class IdentityQuery(Struct, frozen=True, tag=True):
    """The answer has SignedIdentity."""

    allocation_id: str


class SignedIdentity(Struct, frozen=True, kw_only=True, tag=True):
    token: str
