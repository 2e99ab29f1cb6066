"""How a node asks for a task's identities, and what it is given."""

from msgspec import Struct


class IdentityQuery(Struct, frozen=True, tag=True):
    """The answer has a SignedIdentity. It is signed anew each time, so a node follows this only until then.

    With `held_key_id`, the node has a token, and nothing is signed. It is told that key's id for as long as
    the key is in the keyring, and then gets an empty answer.
    """

    allocation_id: str
    name: str
    held_key_id: str = ""


class SignedIdentity(Struct, frozen=True, kw_only=True, tag=True):
    key_id: str
    token: str = ""

    def __repr__(self) -> str:
        return f"SignedIdentity(key_id={self.key_id!r})"
