"""What one evaluation has come to."""

from collections import Counter, defaultdict

from msgspec import Struct, field

from muster.model.allocation import Allocation
from muster.model.placement import PlacementFailure


class Plan(Struct):
    # By group, how many are to "place", "stop", "ignore", "migrate", place as a "canary",
    # or update "in_place" or "destructive".
    updates: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    outdated: int = 0  # How many allocations are to be replaced, now or as the rollout goes on.
    failures: dict[str, PlacementFailure] = {}
    preempted: list[Allocation] = []
    wake_time: int = 0  # When the first thing that only waits for its time is due.
    wake_cause: str = ""  # In the words of an evaluation's `triggered_by`.

    def wake(self, time: int, cause: str) -> None:
        if not self.wake_time or time < self.wake_time:
            self.wake_time, self.wake_cause = time, cause
