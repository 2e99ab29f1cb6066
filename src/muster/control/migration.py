"""Whose turn it is to leave a draining node, by the group's `migrate` block."""

from heapq import nsmallest
from operator import attrgetter

from muster.model.allocation import Allocation
from muster.model.job import Group, Job
from muster.model.policy import MigrateStrategy
from muster.scheduler.needs import Seat
from muster.state.state import State


def migrations_of(state: State, job: Job, now: int, works_since: int) -> list["Migration"]:
    """For each group that has something to move. The job must have no evaluation that is due."""
    groups = {group.name: Migration(state, group, now, works_since) for group in job.task_groups}
    draining = set(map(attrgetter("profile.id"), state.nodes.by("is_draining", True)))
    silent = {each.node_id for each in state.silences}
    for each in state.allocations.by("job", job.key):
        assignment, node_id = each.assignment, each.node_id
        if (migration := groups.get(assignment.group)) is None:
            continue
        if (
            assignment.stop
            or not 0 < each.passing_since <= migration.proven_before
            or each.must_move
            or each.unknown_since
            or (each.trial and each.trial.is_canary)
            or node_id in silent
        ):
            migration.weigh(each)
        else:  # Nearly all of a large job, so this path calls nothing of ours.
            migration.filled.add(assignment.slot)
            if node_id in draining:
                migration.serving.append(each)
    return [each for each in groups.values() if each.serving or each.idle]


class Migration:
    """One group at one moment, across all nodes.

    A seat is away until its allocation has been good for `min_healthy_time`, whatever the cause:
    a drain, an update, a failure or a lack of room. So a drain takes only what the others have left.
    """

    def __init__(self, state: State, group: Group, now: int, works_since: int) -> None:
        self._state = state
        self._count = group.count
        self._policy = group.migrate or MigrateStrategy()
        self._now = now
        self._works_since = works_since
        self._drained: set[Seat] = set()  # A drain has taken their allocation, or is about to.
        self.proven_before = now - self._policy.min_healthy_time
        self.filled: set[int] = set()  # The slots that are not away.
        # On draining nodes: those that are good, and those that are not.
        self.serving: list[Allocation] = []
        self.idle: list[Allocation] = []
        self.due: int | None = None  # When time alone brings a seat back.

    def weigh(self, allocation: Allocation) -> None:
        if not allocation.is_live:
            has_no_room = allocation.must_move and not allocation.next_id and not allocation.is_canary
            if has_no_room and allocation.assignment.slot < self._count:
                self._drained.add(_seat(allocation))
            return
        if allocation.must_move:
            self._drained.add(_seat(allocation))
            return
        # Its node could not hear an order to stop, and a mark would override its `disconnect` block.
        is_in_doubt = allocation.unknown_since or allocation.node_id in self._state.silences
        if self._state.nodes[allocation.node_id].is_draining and not is_in_doubt:
            is_good = allocation.good_since(self._policy.health_check)
            (self.serving if is_good else self.idle).append(allocation)
        back_time = None if is_in_doubt else self._back_time(allocation)
        if back_time is not None and back_time <= self._now:
            if not allocation.is_canary:
                self.filled.add(allocation.assignment.slot)
            return
        if back_time is not None:
            self.due = min(back_time, self.due or back_time)
        if self._drained_predecessor(allocation):
            self._drained.add(_seat(allocation))

    def turns(self, limit: int) -> list[Allocation]:
        """Up to `limit` that may go now. Those that are not good go first, since that takes nothing away."""
        most = self._policy.max_parallel
        moving = {seat for seat in self._drained if seat.is_canary or seat.slot not in self.filled}
        away = self._count - len(self.filled) + sum(seat.is_canary for seat in moving)
        chosen: list[Allocation] = []
        for queue in (self.idle, self.serving):
            is_harmless = queue is self.idle
            if away > most and not is_harmless:
                break
            for each in nsmallest(limit - len(chosen), queue, key=self._urgency):
                seat = _seat(each)
                adds = seat not in moving and (seat.is_canary or seat.slot in self.filled)
                if (seat in moving or len(moving) < most) and (is_harmless or away + adds <= most):
                    chosen.append(each)
                    moving.add(seat)
                    away += adds
        return chosen

    def _urgency(self, allocation: Allocation) -> tuple[bool, int, int]:
        """The nearest deadline first, and else one node after the other."""
        drain = self._state.nodes[allocation.node_id].drain
        assert drain is not None
        return (not drain.force_time, drain.force_time, drain.start_time)

    def _back_time(self, allocation: Allocation) -> int | None:
        """From when the drain no longer waits for it, if nothing changes."""
        if since := allocation.good_since(self._policy.health_check):
            return since + self._policy.min_healthy_time
        previous = self._drained_predecessor(allocation)
        if previous is None or allocation.assignment.awaited_id or not _is_starting(allocation):
            return None
        start_time = max(allocation.create_time, previous.finish_time, self._works_since)
        return start_time + self._policy.healthy_deadline

    def _drained_predecessor(self, allocation: Allocation) -> Allocation | None:
        previous = self._state.allocations.get(allocation.assignment.previous_id)
        return previous if previous and previous.must_move else None


def _seat(allocation: Allocation) -> Seat:
    return Seat(allocation.assignment.slot, is_canary=allocation.is_canary)


def _is_starting(allocation: Allocation) -> bool:
    """It has never been good. One that was, or that crashes, is failing, and no deadline excuses that."""
    report = allocation.report
    if report is None:
        return True
    if report.restarts or any(task.backing_off or task.withdrawal for task in report.tasks.values()):
        return False
    return not allocation.running_since or not all(check.has_passed for check in report.checks.values())
