"""Says in plain words why the scheduler could not place a group."""

from muster.cli.output import one_line
from muster.client.http import Json
from muster.text.counting import counted
from muster.text.placement import placement_reasons


def explain_failures(failed_groups: Json, indent: str = "") -> str:
    """`failed_groups` is the `FailedTGAllocs` of an evaluation or a plan."""
    lines = []
    for group, metrics in sorted(failed_groups.items()):
        count = counted((metrics.get("CoalescedFailures") or 0) + 1, "allocation")
        lines.append(f'Task Group "{group}" (failed to place {count}):')
        reasons = list(placement_reasons(metrics)) or ["The scheduler gave no reason"]
        lines += [f"  * {reason}" for reason in reasons]
    return "\n".join(indent + one_line(line) for line in lines)
