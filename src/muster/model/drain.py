"""An operator's order to move everything off a node. Times are by the server's clock."""

from typing import Literal

from msgspec import Struct


class Drain(Struct, frozen=True, kw_only=True):
    """Stays on the node when it is over, as the record of the last one."""

    status: Literal["draining", "complete", "canceled"] = "draining"
    deadline: int  # As it was asked for: 0 is none, and below 0 is at once.
    force_time: int  # When whatever is left is stopped; 0 is never.
    ignore_system_jobs: bool = False
    meta: dict[str, str] = {}
    start_time: int
    update_time: int
