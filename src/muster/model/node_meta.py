"""A node's metadata: what its config says, and what was changed through the API."""

import re
from collections.abc import Mapping

from msgspec import Struct

MAX_DYNAMIC_KEYS = 512
MAX_DYNAMIC_BYTES = 32 * 1024  # Keys and values together.

_NAME = r"[^\W\d][\w-]*"
_KEY = re.compile(rf"{_NAME}(?:\.{_NAME})*")


class NodeMeta(Struct, frozen=True, kw_only=True, tag=True):
    static: dict[str, str]
    dynamic: dict[str, str | None]  # None hides a static key.

    @property
    def effective(self) -> dict[str, str]:
        return {key: value for key, value in (self.static | self.dynamic).items() if value is not None}

    @property
    def excess(self) -> str:
        """Which limit it is over, or ""."""
        if len(self.dynamic) > MAX_DYNAMIC_KEYS:
            return f"a node's dynamic metadata has at most {MAX_DYNAMIC_KEYS} keys"
        if (
            sum(len(f"{key}{value or ''}".encode()) for key, value in self.dynamic.items())
            > MAX_DYNAMIC_BYTES
        ):
            return f"a node's dynamic metadata has at most {MAX_DYNAMIC_BYTES} bytes"
        return ""

    def changed(self, changes: Mapping[str, str | None]) -> "NodeMeta":
        merged = {**self.dynamic, **changes}
        dynamic = {key: value for key, value in merged.items() if value is not None or key in self.static}
        return NodeMeta(static=self.static, dynamic=dynamic)


def is_meta_key(key: str) -> bool:
    return _KEY.fullmatch(key) is not None
