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

    ready: int  # In any datacenter.
    available: dict[str, int]  # Ready, by each of the job's datacenters.
    filtered: dict[str, int]  # By what they lack.
    exhausted: dict[str, int]  # By what they have too little of.
    unplaced: int = 1  # Allocations, not nodes.
