"""What a node asks that only some may know."""

from msgspec import Struct


class StandingQuery(Struct, frozen=True, tag=True):
    """The answer is the reader's own Standing."""


class Withheld(Struct, frozen=True, tag=True):
    """Stands for an answer that this reader cannot have now. What it was told before may still hold."""

    reason: str


NO_TASK = Withheld("the servers know of no running allocation of this task on this node")
