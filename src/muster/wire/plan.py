"""The answer to a dry run of the scheduler."""

from collections.abc import Sequence
from typing import Any

from muster.scheduler.plan import Plan
from muster.wire.evaluation import failures_to_wire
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
_OTHER_COUNTERS = dict.fromkeys(
    ("Disconnect", "Preemptions", "Reconnect", "RescheduleLater", "RescheduleNow"), 0
)


def updates_in_words(plan: Plan) -> dict[str, dict[str, int]]:
    return {
        group: {words: counts[kind] for kind, (_, words) in _KINDS.items()}
        for group, counts in plan.updates.items()
    }


def plan_to_wire(
    plan: Plan, diff: dict[str, Any] | None, job_index: int, warnings: Sequence[str]
) -> dict[str, Any]:
    updates = {
        group: _OTHER_COUNTERS | {counter: counts[kind] for kind, (counter, _) in _KINDS.items()}
        for group, counts in plan.updates.items()
    }
    return {
        "Annotations": {"DesiredTGUpdates": updates, "PreemptedAllocs": None},
        "CreatedEvals": None,
        "Diff": diff,
        "FailedTGAllocs": failures_to_wire(plan.failures),
        "Index": job_index,
        "JobModifyIndex": job_index,
        "NextPeriodicLaunch": None,
        "Warnings": warnings_text(warnings),
    }
