"""Whose turn it is to leave a draining node, by the group's `migrate` block."""

from collections.abc import Iterable
from typing import NamedTuple

from muster.model.allocation import Allocation
from muster.model.job import Group
from muster.model.policy import MigrateStrategy
from muster.scheduler.needs import Seat
from muster.state.state import State


class Whereabouts(NamedTuple):
    """The nodes that are out of the ordinary, among those of one job."""

    draining: dict[str, int]  # With each one's place in the queue.
    doubtful: set[str]  # What they reported last may no longer hold.


def whereabouts(state: State, node_ids: Iterable[str]) -> Whereabouts:
    nodes = list(map(state.nodes.__getitem__, node_ids))
    # What runs on a node that is down is left to its `disconnect` block.
    drains = sorted(
        (not drain.force_time, drain.force_time, drain.start_time, node.key)
        for node in nodes
        if (drain := node.drain) and node.is_draining and node.status == "ready"
    )
    doubtful = {node.key for node in nodes if node.status == "down"}
    doubtful.update(each.node_id for each in state.silences)
    return Whereabouts({order[-1]: place for place, order in enumerate(drains)}, doubtful)


class Migration:
    """One group at one moment, across all nodes.

    A seat is away until its allocation has been good for `min_healthy_time`, whatever the cause:
    a drain, an update, a failure or a lack of room. So a drain takes only what the others have left.
    """

    def __init__(
        self,
        state: State,
        group: Group,
        members: Iterable[Allocation],
        nodes: Whereabouts,
        now: int,
        works_since: int,
    ) -> None:
        self._state = state
        self._count = group.count
        self._policy = group.migrate or MigrateStrategy()
        self._nodes = nodes
        self._now = now
        self._works_since = works_since
        self._filled: set[int] = set()  # The slots that are not away.
        self._moving: set[Seat] = set()  # Those that are away because of a drain.
        self._waiting: list[Allocation] = []
        self.due: int | None = None  # When time alone brings a seat back.

        notable, proven_before = {*nodes.draining, *nodes.doubtful}, now - self._policy.min_healthy_time
        for each in members:
            assignment, trial = each.assignment, each.trial
            is_extra = trial and trial.is_canary
            if assignment.slot >= group.count and not is_extra:
                continue
            if assignment.stop:
                if each.must_move and not each.next_id and not is_extra:
                    self._moving.add(Seat(assignment.slot))  # Its replacement has no room.
            elif 0 < each.passing_since <= proven_before and each.node_id not in notable and not is_extra:
                self._filled.add(assignment.slot)  # Nearly all of a large group, so it calls nothing.
            elif each.is_live:
                self._weigh(each)
        self._moving = {seat for seat in self._moving if self._is_away(seat)}

    def take_turns(self, limit: int) -> list[Allocation]:
        """Up to `limit` that may go now. Those that serve nobody go first, since that takes nothing away."""
        most, check, places = self._policy.max_parallel, self._policy.health_check, self._nodes.draining
        away = self._count - len(self._filled) + sum(seat.is_canary for seat in self._moving)
        chosen: list[Allocation] = []
        self._waiting.sort(key=lambda each: (bool(each.good_since(check)), places[each.node_id]))
        for each in self._waiting[:limit]:
            seat = Seat(each.assignment.slot, is_canary=each.is_canary)
            adds = seat not in self._moving and (seat.is_canary or seat.slot in self._filled)
            has_turn = seat in self._moving or len(self._moving) < most
            if has_turn and (away + adds <= most or not each.good_since(check)):
                chosen.append(each)
                self._moving.add(seat)
                away += adds
        return chosen

    def _is_away(self, seat: Seat) -> bool:
        return seat.is_canary or seat.slot not in self._filled

    def _weigh(self, allocation: Allocation) -> None:
        seat = Seat(allocation.assignment.slot, is_canary=allocation.is_canary)
        if allocation.must_move:
            self._moving.add(seat)
            return
        if allocation.node_id in self._nodes.draining:
            self._waiting.append(allocation)
        back_time = self._back_time(allocation)
        if back_time is not None and back_time <= self._now:
            if not seat.is_canary:
                self._filled.add(seat.slot)
            return
        if back_time is not None:
            self.due = min(back_time, self.due or back_time)
        if self._drained_predecessor(allocation):
            self._moving.add(seat)

    def _back_time(self, allocation: Allocation) -> int | None:
        """From when the drain no longer waits for it, if nothing changes."""
        if allocation.node_id in self._nodes.doubtful:
            return None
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


def _is_starting(allocation: Allocation) -> bool:
    """It has never been good. One that was, or that crashes, is failing, and no deadline excuses that."""
    report = allocation.report
    if report is None:
        return True
    if report.restarts or any(task.backing_off or task.withdrawal for task in report.tasks.values()):
        return False
    return not allocation.running_since or not all(check.has_passed for check in report.checks.values())
