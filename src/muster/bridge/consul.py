"""What the bridge needs of a real Consul. It is handed in, so that it can be simulated."""

from collections.abc import Mapping
from types import MappingProxyType, UnionType
from typing import Any, Protocol, TypeVar, overload

import msgspec

from muster.text.duration import MINUTE

Shape = TypeVar("Shape")

FILTERED_HEADER = "x-consul-results-filtered-by-acls"
# A server that is cut off from its leader would answer any other kind of read from the past.
CONSISTENT = MappingProxyType({"consistent": "true"})


class ConsulError(Exception):
    """`str()` names the cause, and holds no secret."""

    def __init__(self, cause: str, status: int = 0) -> None:
        super().__init__(cause)
        self.status = status  # 0 if no answer came, and then a write may still take effect.


class Answer(msgspec.Struct, frozen=True):
    body: bytes
    index: int = 0  # It can go backwards, after a restore. 0 if the answer has none.
    is_filtered: bool = False  # ACLs hid a part of it. Consul says so from 1.11 on.

    @overload
    def decoded(self, shape: type[Shape]) -> Shape: ...
    @overload
    def decoded(self, shape: UnionType) -> Any: ...
    def decoded(self, shape: Any) -> Any:
        """Raises ConsulError."""
        try:
            return msgspec.json.decode(self.body, type=shape)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise ConsulError(f"the answer is not one of Consul's: {error}", 200) from None


class Consul(Protocol):
    """Both calls end in bounded time, and raise ConsulError for anything but a 200. Paths come quoted."""

    async def read(
        self,
        path: str,
        query: Mapping[str, str] = MappingProxyType({}),
        *,
        after: int = 0,
        wait: int = MINUTE,
    ) -> Answer:
        """With `after`, Consul holds it for up to `wait` nanoseconds, while its index is no higher."""

    async def write(self, path: str, body: object) -> Answer:
        """A PUT of `body` as JSON."""
