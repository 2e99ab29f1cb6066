"""A named set of nodes. A job runs only in its own, unless that is ALL."""

from msgspec import Struct

ALL = "all"
DEFAULT = "default"


class NodePool(Struct, frozen=True, kw_only=True):
    name: str
    description: str = ""
    meta: dict[str, str] = {}
    create_index: int = 0
    modify_index: int = 0

    @property
    def key(self) -> str:
        return self.name
