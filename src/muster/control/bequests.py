"""Which ended allocations must be remembered, since their node deletes the folder of a forgotten one."""

from muster.control.needed import holds_its_seat
from muster.model.allocation import Allocation
from muster.model.job import Job
from muster.scheduler.forebears import LONGEST_CHAIN, has_started, keeps_its_disk
from muster.state.state import State


def may_pass_on_its_disk(state: State, job: Job, allocation: Allocation) -> bool:
    group = job.group(allocation.assignment.group)
    if job.stop or group is None or not keeps_its_disk(group):
        return False
    if state.nodes[allocation.node_id].status == "down":
        return False
    last = allocation
    for _ in range(LONGEST_CHAIN):
        if not last.next_id:
            was_displaced = (last.must_move or bool(last.preempted_by)) and not last.is_canary
            awaits_room = was_displaced and not job.is_system and last.assignment.slot < group.count
            return (
                awaits_room or last.is_live or (last is not allocation and holds_its_seat(state, job, last))
            )
        if (successor := state.allocations.get(last.next_id)) is None or has_started(successor):
            return False
        last = successor
    return False
