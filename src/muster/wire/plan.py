"""The answer to a dry run of the scheduler."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from muster.model.job import Job
from muster.model.launch import next_launch
from muster.scheduler.plan import Plan
from muster.text.duration import SECOND
from muster.text.time_zone import time_zone
from muster.wire.allocation import allocation_stub
from muster.wire.evaluation import failures_to_wire
from muster.wire.placed import Placed
from muster.wire.receipts import warnings_text

# For each kind of change: Nomad's counter, and the words that its diffs use.
_KINDS = {
    "place": ("Place", "create"),
    "stop": ("Stop", "destroy"),
    "ignore": ("Ignore", "ignore"),
    "in_place": ("InPlaceUpdate", "in-place update"),
    "destructive": ("DestructiveUpdate", "create/destroy update"),
    "canary": ("Canary", "canary"),
    "migrate": ("Migrate", "migrate"),
}
_OTHER_COUNTERS = dict.fromkeys(("Disconnect", "Reconnect", "RescheduleLater", "RescheduleNow"), 0)


class Preemption(NamedTuple):
    group: str  # That needs the room.
    victim: Placed


def updates_in_words(plan: Plan) -> dict[str, dict[str, int]]:
    return {
        group: {words: counts[kind] for kind, (_, words) in _KINDS.items()}
        for group, counts in plan.updates.items()
    }


def plan_to_wire(
    plan: Plan, preemptions: Sequence[Preemption], job_index: int, warnings: Sequence[str]
) -> dict[str, Any]:
    """Without Diff and NextPeriodicLaunch."""
    preempted = Counter(each.group for each in preemptions)
    updates = {
        group: {
            **_OTHER_COUNTERS,
            **{counter: counts[kind] for kind, (counter, _) in _KINDS.items()},
            "Preemptions": preempted[group],
        }
        for group, counts in plan.updates.items()
    }
    victims = [allocation_stub(each.victim) for each in preemptions]
    return {
        "Annotations": {"DesiredTGUpdates": updates, "PreemptedAllocs": victims or None},
        "CreatedEvals": None,
        "FailedTGAllocs": failures_to_wire(plan.failures),
        "Index": job_index,
        "JobModifyIndex": job_index,
        "Warnings": warnings_text(warnings),
    }


def next_launch_to_wire(job: Job, now: int) -> str | None:
    """In the job's own time zone."""
    if job.periodic is None or job.stop or (time := next_launch(job.periodic, now)) is None:
        return None
    local = datetime.fromtimestamp(time // SECOND, time_zone(job.periodic.time_zone))
    return local.isoformat().replace("+00:00", "Z")
