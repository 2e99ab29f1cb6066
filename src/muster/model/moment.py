"""The time and the randomness that a decision is given, so that it can be replayed."""

from typing import Protocol

from msgspec import Struct


class Random(Protocol):
    def getrandbits(self, bits: int, /) -> int: ...

    def randrange(self, stop: int, /) -> int: ...


class Moment(Struct, frozen=True, kw_only=True):
    index: int  # The index that the decision's changes will have.
    time: int  # Nanoseconds since 1970, by the server's clock.
    random: Random
    # Since when the server has been able to work. A deadline that fails something counts from then at least.
    works_since: int = 0


def new_id(random: Random) -> str:
    digits = f"{random.getrandbits(128):032x}"
    return f"{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:]}"
