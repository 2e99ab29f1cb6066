"""When a failed allocation is replaced."""

from muster.model.allocation import Allocation, Reschedule
from muster.model.policy import ReschedulePolicy

_REMEMBERED_ATTEMPTS = 5


def reschedule_delay(allocation: Allocation, policy: ReschedulePolicy) -> int | None:
    """How long after its end the allocation is replaced, or None if the policy allows no more attempts."""
    past = allocation.reschedules
    if not policy.unlimited:
        recent = sum(allocation.finish_time - attempt.time < policy.interval for attempt in past)
        if recent >= policy.attempts:
            return None
    if not past or policy.delay_function == "constant":
        return policy.delay
    if policy.max_delay and allocation.finish_time - past[-1].time > policy.max_delay:
        return policy.delay  # It ran well for long enough to start afresh.
    if policy.delay_function == "fibonacci":
        delay = sum(attempt.delay for attempt in past[-2:])
    else:
        delay = past[-1].delay * 2
    return min(delay, policy.max_delay or 2**62)


def reschedules_after(
    allocation: Allocation, policy: ReschedulePolicy, delay: int, now: int
) -> tuple[Reschedule, ...]:
    """The history that the replacement inherits."""
    attempt = Reschedule(
        time=now, previous_id=allocation.key, previous_node_id=allocation.node_id, delay=delay
    )
    return (*allocation.reschedules, attempt)[-max(policy.attempts, _REMEMBERED_ATTEMPTS) :]
