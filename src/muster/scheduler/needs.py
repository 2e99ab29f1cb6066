"""Works out what each seat of a group needs. A seat is a slot, or a node for a system job."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from msgspec import Struct

from muster.model.allocation import Allocation, Reschedule
from muster.model.job import Group, Job
from muster.scheduler.absence import disconnect_policy, survivor
from muster.scheduler.compare import group_needs_restart
from muster.scheduler.ledger import Ledger
from muster.scheduler.reschedule import reschedule_delay, reschedules_after
from muster.scheduler.rollout import Rollout

NOT_NEEDED = "alloc not needed due to job update"


class Seat(NamedTuple):
    slot: int
    node_id: str = ""
    is_canary: bool = False  # A service's canary has a seat beside the one that it may take over.


class Vacancy(NamedTuple):
    seat: Seat
    previous: Allocation | None = None
    reschedules: tuple[Reschedule, ...] = ()


class Needs(Struct):
    seats: int = 0  # Without those of canaries.
    vacant: list[Vacancy] = []
    in_place: list[Allocation] = []
    outdated: list[Allocation] = []
    canary_slots: list[int] = []
    members: int = 0  # Live, and part of the deployment.
    on_trial: int = 0  # Live, and without a verdict.
    unhealthy: int = 0  # Found so, or ended without having been healthy, and not replaced.
    resting: int = 0  # Seats that stay empty until a time comes.

    @property
    def changes(self) -> int:
        return len(self.vacant) + len(self.in_place) + len(self.outdated)


class Assessor:
    """The only writes here settle which of a seat's allocations holds it."""

    def __init__(self, ledger: Ledger, rollout: Rollout, job: Job, renewed_index: int, group: Group) -> None:
        self._ledger = ledger
        self._rollout = rollout
        self._job = job
        self._renewed_index = renewed_index
        self._group = group
        self._needs_restart: dict[int, bool] = {}
        self.needs = Needs()

    def assess(self, occupants: dict[Seat, list[str]]) -> Iterator[None]:
        job, group = self._job, self._group
        if not job.is_system:
            for seat in chain(map(Seat, range(group.count)), (seat for seat in occupants if seat.is_canary)):
                self._assess(seat, occupants.get(seat, []))
                yield
            return
        for node in list(self._ledger.state.nodes) if group.count else ():
            seat = Seat(0, node.key)
            if node.takes_work and self._ledger.placer.suits(job, group, node.profile):
                self._assess(seat, occupants.get(seat, []))
            elif seat in occupants:
                self._leave(seat, occupants[seat])
            yield

    def _leave(self, seat: Seat, occupant_ids: list[str]) -> None:
        """On a node that takes no new work, what runs stays as it is. Its deployment still waits for it."""
        holder = self._holder(occupant_ids)
        if holder and holder.is_live and not holder.unknown_since and self._rollout.includes(holder):
            self._count_member(holder)
            self.needs.canary_slots += [seat.slot] * holder.is_canary

    def _count_member(self, holder: Allocation) -> None:
        assert holder.trial is not None
        self.needs.members += 1
        self.needs.on_trial += holder.trial.is_healthy is None
        self.needs.unhealthy += holder.trial.is_healthy is False

    def _assess(self, seat: Seat, occupant_ids: list[str]) -> None:
        needs, holder = self.needs, self._holder(occupant_ids) if occupant_ids else None
        needs.seats += not seat.is_canary
        if holder is None:
            needs.vacant.append(Vacancy(seat))
            return
        if holder.is_canary and self._rollout.includes(holder):
            needs.canary_slots.append(seat.slot)
        if not holder.is_live:
            self._assess_ended(seat, holder)
        elif holder.must_move or (holder.unknown_since and self._policy_replaces(holder)):
            needs.vacant.append(Vacancy(seat, holder))
        elif holder.unknown_since or holder.assignment.job_index == self._job.job_modify_index:
            self._ledger.count(self._group.name, "ignore")
            if self._rollout.includes(holder) and not holder.unknown_since:
                self._count_member(holder)
        else:
            (needs.in_place if self._can_stay(holder) else needs.outdated).append(holder)

    def _holder(self, occupant_ids: list[str]) -> Allocation | None:
        ledger = self._ledger
        occupants = sorted(filter(None, map(ledger.current, occupant_ids)), key=lambda one: one.create_index)
        present = [
            each for each in occupants if each.is_live and ledger.state.nodes[each.node_id].status == "ready"
        ]
        if not present:
            return max(reversed(occupants), key=_is_unsucceeded, default=None)
        holder = present[-1]
        for rival in reversed(present[:-1]):
            holder = survivor(rival, holder, disconnect_policy(ledger.state, rival))
        for other in occupants:
            is_in_the_way = other in present or (other.is_finished and _is_unsucceeded(other))
            if other is not holder and is_in_the_way:
                has_returned = holder.unknown_since or other.unknown_since
                stopped = ledger.stop(
                    other, "alloc not needed due to reconnect" if has_returned else NOT_NEEDED
                )
                ledger.write(stopped.changed(ledger.moment, unknown_since=0))
        if holder.unknown_since:
            holder = ledger.write(holder.changed(ledger.moment, unknown_since=0, next_id=""))
        if holder.assignment.awaited_id:
            awaited = ledger.current(holder.assignment.awaited_id)
            if awaited is None or awaited.is_finished:
                holder = ledger.write(holder.released(ledger.moment))
        return holder

    def _policy_replaces(self, holder: Allocation) -> bool:
        return disconnect_policy(self._ledger.state, holder).replace

    def _can_stay(self, holder: Allocation) -> bool:
        job, group, version = self._job, self._group, holder.assignment.job_index
        if version not in self._needs_restart:
            old_job = self._ledger.state.assigned_job(holder)
            old_group = old_job.group(group.name)
            self._needs_restart[version] = (
                old_group is None
                or old_job.type != job.type
                or group_needs_restart(old_job, old_group, job, group)
            )
        return not self._needs_restart[version] and self._ledger.placer.may_stay(job, group, holder)

    def _assess_ended(self, seat: Seat, holder: Allocation) -> None:
        ledger, now = self._ledger, self._ledger.moment.time
        # While the new version is held back, its successor runs the old one again, and may fail as it did.
        is_renewed = holder.assignment.job_index < self._renewed_index
        is_renewed = is_renewed and not self._rollout.holds_back(self._group.name)
        is_abandoned = holder.report is not None and holder.report.is_abandoned
        if (safe_time := self._surely_stopped_at(holder)) > now:
            ledger.plan.wake(safe_time, "alloc-stop")
            self.needs.resting += 1
        elif holder.assignment.stop or is_renewed or is_abandoned:
            self.needs.vacant.append(Vacancy(seat, holder))
            return
        elif (delay := self._reschedule_delay(holder)) is not None:
            if not delay or holder.finish_time + delay <= now:
                policy = self._group.reschedule_policy
                history = reschedules_after(holder, policy, delay or policy.delay, now)
                self.needs.vacant.append(Vacancy(seat, holder, history))
                return
            ledger.plan.wake(holder.finish_time + delay, "alloc-failure")
            self.needs.resting += 1
        ledger.count(self._group.name, "ignore")
        self.needs.unhealthy += self._has_let_down(holder)

    def _has_let_down(self, ended: Allocation) -> bool:
        return (
            not ended.lost and self._rollout.includes(ended) and not (ended.trial and ended.trial.is_healthy)
        )

    def _surely_stopped_at(self, holder: Allocation) -> int:
        """When a node that is out of reach has stopped a lost allocation by itself. 0 if nobody asked."""
        if not holder.lost or self._ledger.state.nodes[holder.node_id].status == "ready":
            return 0
        patience = disconnect_policy(self._ledger.state, holder).stop_on_client_after
        return holder.finish_time + patience if patience else 0

    def _reschedule_delay(self, ended: Allocation) -> int | None:
        if self._job.is_batch and ended.is_complete:
            return None
        if self._ledger.evaluation.force_reschedule:
            return 0
        if self._job.type == "sysbatch" or (self._rollout.status == "failed" and self._has_let_down(ended)):
            return None
        return reschedule_delay(ended, self._group.reschedule_policy)


def _is_unsucceeded(allocation: Allocation) -> bool:
    return not allocation.assignment.stop and not allocation.next_id
