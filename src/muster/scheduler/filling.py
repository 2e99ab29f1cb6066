"""Meets a group's needs, as far as its deployment allows."""

import sys
from collections.abc import Iterator
from itertools import chain, count, islice

from msgspec.structs import replace

from muster.model.allocation import Allocation
from muster.model.job import Group, Job
from muster.scheduler.ledger import Ledger, Order
from muster.scheduler.needs import Needs, Seat, Vacancy
from muster.scheduler.rollout import Rollout, rolling_policy

MIGRATING = "alloc is being migrated"


class Filler:
    def __init__(self, ledger: Ledger, rollout: Rollout, job: Job, group: Group, needs: Needs) -> None:
        self._ledger = ledger
        self._rollout = rollout
        self._job = job
        self._group = group
        self._needs = needs
        self._on_trial = needs.on_trial
        self._unfilled = 0  # Seats that were held until lately, and for which there is no room.
        self._full_nodes: list[str] = []
        self._incumbent_index = max((each.assignment.job_index for each in needs.outdated), default=0)
        self.is_overtaken = False  # An allocation changed between two passes, so its need was not met.

    @property
    def is_settled(self) -> bool:
        """After `fill`: nothing is left for a deployment to wait for."""
        needs = self._needs
        is_short = not self._job.is_system and bool(needs.vacant)
        is_open = self._on_trial or needs.unhealthy or needs.resting or needs.outdated or is_short
        return not is_open and not self._rollout.wanted_canaries(self._group.name)

    def fill(self) -> Iterator[None]:
        needs = self._needs
        for holder in needs.in_place:
            self._update_in_place(holder)
            yield
        is_unhindered = not self._rollout.holds_back(self._group.name)
        for vacancy in chain(needs.vacant, self._canary_vacancies()):
            if is_unhindered and vacancy.previous is None:
                self._fill_new(vacancy.seat)
            else:
                self._fill(vacancy)
            yield
        allowance, is_canary = self._allowance(), self._rollout.wanted_canaries(self._group.name) > 0
        # Those that serve nobody go first, so that the rollout takes away as little as it can.
        for holder in sorted(needs.outdated, key=lambda each: bool(each.passing_since)):
            if allowance > 0:
                allowance -= self._replace(holder, is_canary=is_canary)
            else:
                self._ledger.count(self._group.name, "ignore")
            yield
        if self._job.is_system and self._group.count:
            self._explain_nodes()

    def _explain_nodes(self) -> None:
        """A node that a filter such as `distinct_property` rules out is no failure, unless all are."""
        has_none = len(self._full_nodes) == self._needs.seats
        if self._full_nodes or has_none:
            failure = self._ledger.placer.explain(self._job, self._group, self._full_nodes or None)
            if unplaced := sum(failure.exhausted.values()) or int(has_none):
                self._ledger.plan.failures[self._group.name] = replace(failure, unplaced=unplaced)

    def _missing_canaries(self) -> int:
        if self._rollout.status != "running":
            return 0
        return max(self._rollout.wanted_canaries(self._group.name) - len(self._needs.canary_slots), 0)

    def _canary_vacancies(self) -> list[Vacancy]:
        """In the slots of outdated allocations, which they take over once they are promoted."""
        missing = 0 if self._job.is_system else self._missing_canaries()
        taken, vacancies = set(self._needs.canary_slots), list[Vacancy]()
        slots = chain((each.assignment.slot for each in self._needs.outdated), count())
        for slot in islice((slot for slot in slots if slot not in taken), missing):
            taken.add(slot)
            vacancies.append(Vacancy(Seat(slot, is_canary=True)))
        return vacancies

    def _allowance(self) -> int:
        """How many outdated allocations may be replaced now."""
        policy = rolling_policy(self._job, self._group)
        if self._rollout.holds_back(self._group.name):
            # A node has one seat only, so a system job's canary takes the place of what ran there.
            return self._missing_canaries() if self._job.is_system else 0
        if policy is None or self._rollout.of(self._group.name) is None:
            return sys.maxsize
        away = self._on_trial + self._needs.resting + self._unfilled
        return 0 if self._needs.unhealthy else policy.max_parallel - away

    def _unchanged(self, seen: Allocation) -> Allocation | None:
        """The allocation as it is now, unless what was decided about it no longer holds."""
        now = self._ledger.current(seen.key)
        is_same = now and (now.assignment, now.is_finished) == (seen.assignment, seen.is_finished)
        if now and is_same and now.must_move == seen.must_move:
            return now
        self.is_overtaken = True
        return None

    def _update_in_place(self, seen: Allocation) -> None:
        ledger, name = self._ledger, self._group.name
        if holder := self._unchanged(seen):
            assignment = replace(holder.assignment, job_index=self._job.job_modify_index, is_canary=False)
            updated = replace(
                holder.reassigned(assignment, ledger.moment),
                evaluation_id=ledger.evaluation.id,
                trial=self._rollout.trial(name, ledger.moment),
            )
            self._note(ledger.write(updated))
            ledger.count(name, "in_place")

    def _fill_new(self, seat: Seat) -> None:
        name = self._group.name
        self._ledger.count(name, "place")
        trial = self._rollout.trial(name, self._ledger.moment)
        self._place(Order(self._job, self._group, seat.slot, seat.node_id, None, (), trial))

    def _fill(self, vacancy: Vacancy) -> None:
        ledger, name, seat = self._ledger, self._group.name, vacancy.seat
        previous = vacancy.previous and self._unchanged(vacancy.previous)
        if vacancy.previous and previous is None:
            return
        is_displaced = previous is not None and self._is_displaced(previous)
        if self._rollout.status == "paused" and self._rollout.of(name) and not is_displaced:
            return
        is_canary = seat.is_canary or bool(
            previous and previous.is_canary and self._rollout.includes(previous)
        )
        is_canary = is_canary and self._rollout.wanted_canaries(name) > 0
        job = self._job if is_canary else self._version_for(previous if is_displaced else None)
        kind = "canary" if is_canary else "place"
        if previous and previous.is_live and previous.must_move:
            ledger.placer.release(previous)
            previous, kind = ledger.write(previous.stopped(MIGRATING, ledger.moment)), "migrate"
        elif previous and vacancy.reschedules:
            previous = previous.stopped("alloc was rescheduled because it failed", ledger.moment)
        ledger.count(name, kind)
        group = job.group(name)
        assert group is not None, "an allocation is only ever given versions that have its group"
        trial = self._rollout.trial(name, ledger.moment, is_canary=is_canary) if job is self._job else None
        if not self._place(Order(job, group, seat.slot, seat.node_id, previous, vacancy.reschedules, trial)):
            was_taken = previous is not None and (
                previous.must_move or previous.lost or bool(previous.preempted_by)
            )
            self._unfilled += (is_displaced or was_taken) and not job.is_system

    def _is_displaced(self, previous: Allocation) -> bool:
        """It was still wanted when this version came, and so is no relic of an earlier stop."""
        return not previous.assignment.stop or previous.assignment_index > self._job.job_modify_index

    def _version_for(self, displaced: Allocation | None) -> Job:
        """A version that is held back gains no ground through failures, drains or a higher count."""
        index = displaced.assignment.job_index if displaced else self._incumbent_index
        if index == self._job.job_modify_index or not self._rollout.holds_back(self._group.name):
            return self._job
        held = self._ledger.state.job_versions.get((*self._job.key, index))
        return held if held and held.create_index == self._job.create_index else self._job

    def _replace(self, seen: Allocation, *, is_canary: bool) -> bool:
        ledger, name = self._ledger, self._group.name
        holder = self._unchanged(seen)
        if holder is None:
            return False
        ledger.count(name, "canary" if is_canary else "destructive")
        ledger.placer.release(holder)
        order = Order(
            self._job,
            self._group,
            holder.assignment.slot,
            holder.node_id if self._job.is_system else "",
            holder.stopped("alloc is being updated due to job update", ledger.moment),
            trial=self._rollout.trial(name, ledger.moment, is_canary=is_canary),
        )
        if self._place(order, released_on=holder.node_id):
            return True
        ledger.placer.take(holder)  # The old version serves on until the new one has somewhere to go.
        return False

    def _place(self, order: Order, *, released_on: str = "") -> bool:
        placed = self._ledger.place(order, released_on=released_on)
        if placed:
            self._note(placed)
        elif order.node_id:
            self._full_nodes.append(order.node_id)
        return placed is not None

    def _note(self, allocation: Allocation) -> None:
        self._rollout.note(allocation)
        self._on_trial += allocation.trial is not None
