"""What the server found out by itself about a node that it does not hear."""

from msgspec import Struct


class Silence(Struct, frozen=True, kw_only=True):
    """Exists only while some of a silent node's instances do not answer."""

    node_id: str

    @property
    def key(self) -> str:
        return self.node_id
