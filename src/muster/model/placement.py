"""What a job says of where it may run, where it would rather run, and why it found no place."""

from msgspec import Struct


class Constraint(Struct, frozen=True, kw_only=True, rename="pascal"):
    l_target: str = ""
    operand: str = "="
    r_target: str = ""


class Affinity(Struct, frozen=True, kw_only=True, rename="pascal"):
    l_target: str = ""
    operand: str = "="
    r_target: str = ""
    weight: int = 50


class SpreadTarget(Struct, frozen=True, kw_only=True, rename="pascal"):
    value: str = ""
    percent: int = 0


class Spread(Struct, frozen=True, kw_only=True, rename="pascal"):
    attribute: str = ""
    weight: int = 50
    spread_target: tuple[SpreadTarget, ...] = ()


class PlacementFailure(Struct, frozen=True, kw_only=True):
    """Why a group could not be placed. The counts are of nodes."""

    pool: str = "default"
    ready: int  # In the pool, in any datacenter.
    available: dict[str, int]  # Ready, by each of the job's datacenters.
    filtered: dict[str, int]  # By what they lack.
    exhausted: dict[str, int]  # By what they have too little of.
    filtered_classes: dict[str, int] = {}
    exhausted_classes: dict[str, int] = {}
    # By task, what it asks for of the CPU (MHz) and the memory (MB) that ran out. 0 for one that did not.
    wanted: dict[str, tuple[int, int]] = {}
    unplaced: int = 1  # Allocations, not nodes.
