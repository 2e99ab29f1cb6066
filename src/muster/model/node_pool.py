"""A named set of nodes. A job runs only in its own, unless that is ALL."""

import re

from msgspec import Struct

ALL = "all"
DEFAULT = "default"
BUILT_IN = (ALL, DEFAULT)
NAME_RULE = '1 to 128 letters, digits, "-" and "_"'


def is_pool_name(name: str) -> bool:
    return re.fullmatch("[a-zA-Z0-9_-]{1,128}", name) is not None


class NodePool(Struct, frozen=True, kw_only=True):
    name: str
    description: str = ""
    meta: dict[str, str] = {}
    create_index: int = 0
    modify_index: int = 0

    @property
    def key(self) -> str:
        return self.name
