"""Compares a job with its allocations, and plans what makes them agree."""

from collections import defaultdict
from collections.abc import Iterator
from math import ceil

from msgspec.structs import replace

from muster.model.allocation import Allocation
from muster.model.assignment import JOB_STOPPED
from muster.model.deployment import GroupRollout
from muster.model.evaluation import Evaluation
from muster.model.job import Group, Job
from muster.model.job_entry import JobEntry
from muster.model.moment import Moment
from muster.scheduler.absence import disconnect_policy, is_awaited
from muster.scheduler.filling import MIGRATING, Filler
from muster.scheduler.ledger import Ledger
from muster.scheduler.needs import NOT_NEEDED, Assessor, Needs, Seat
from muster.scheduler.rollout import Rollout, rolling_policy
from muster.state.changes import Changes, Record
from muster.state.state import State

_LOOKS_PER_CHANGE = 10  # Changing an allocation takes about this many times as long as looking at one.


class Reconciliation:
    """Works in passes, so that a job of any size holds up the server only briefly.

    Only the scheduler makes allocations, one job at a time, so between two passes they may change or go,
    but none comes. Each is read again when its turn comes.
    """

    def __init__(
        self, state: State, entry: JobEntry | None, job: Job | None, evaluation: Evaluation, moment: Moment
    ) -> None:
        """`entry` and `job` are None once it is purged."""
        self.job = job
        self._state = state
        self._renewed_index = entry.renewed_index if entry else 0
        self._ledger = Ledger(state, evaluation, moment)
        self.plan = self._ledger.plan
        self._rollout = Rollout(state, job) if job and not (job.stop or job.is_parent) else None
        self._groups = {group.name: group for group in job.task_groups} if job and self._rollout else {}
        self._records: list[Record] = []
        self._steps = self._work(evaluation)
        self.is_overtaken = False  # Something changed under it that needs another look.

    @property
    def deployment_id(self) -> str:
        deployment = self._rollout and self._rollout.deployment
        return deployment.id if deployment and deployment.is_active else ""

    def resume(self, moment: Moment) -> bool:
        """Once the last pass's changes are applied. False if it must start afresh."""
        self._ledger.begin_pass(moment)
        is_same_job = self._state.job(self._ledger.evaluation.job_key) is self.job
        return is_same_job and (self._rollout is None or self._rollout.resume())

    def advance(self, budget: int) -> bool:
        """Change about `budget` allocations at most. True once it is done."""
        written = self._ledger.allocations
        limit = len(written) + budget
        steps = enumerate(self._steps, 1)
        return all(len(written) < limit and looks < budget * _LOOKS_PER_CHANGE for looks, _ in steps)

    def changes(self) -> Changes:
        """Those of this pass."""
        ledger, records, self._records = self._ledger, self._records, []
        deployments = self._rollout.end_pass(ledger.moment) if self._rollout else []
        return Changes([*ledger.allocations.values(), *ledger.evaluations.values(), *records, *deployments])

    def _work(self, evaluation: Evaluation) -> Iterator[None]:
        job, ledger, rollout = self.job, self._ledger, self._rollout
        self._cancel_other_deployments(evaluation)
        occupants = defaultdict[str, dict[Seat, list[str]]](dict)
        for seen in list(self._state.allocations.by("job", evaluation.job_key)):
            if (allocation := ledger.current(seen.key)) and (seat := self._sift(allocation)):
                occupants[allocation.assignment.group].setdefault(seat, []).append(allocation.key)
            yield
        if job is None or rollout is None:
            return
        needs: dict[str, Needs] = {}
        for name, group in self._groups.items():
            assessor = Assessor(ledger, rollout, job, self._renewed_index, group)
            yield from assessor.assess(occupants[name])
            needs[name] = assessor.needs
            self.plan.outdated += len(assessor.needs.outdated)
        self._size_deployment(job, rollout, needs)
        is_settled = True
        for name, group in self._groups.items():
            filler = Filler(ledger, rollout, job, group, needs[name])
            yield from filler.fill()
            self.is_overtaken |= filler.is_overtaken
            is_settled &= filler.is_settled or rollout.of(name) is None
        if is_settled and rollout.status == "running" and not self.is_overtaken:
            rollout.succeed()
            if entry := self._state.jobs.get(job.key):
                stable = (
                    job.job_modify_index,
                    *(each for each in entry.stable if each != job.job_modify_index),
                )
                self._records.append(replace(entry, stable=stable, modify_index=ledger.moment.index))

    def _cancel_other_deployments(self, evaluation: Evaluation) -> None:
        own = self._rollout and self._rollout.deployment
        cause = (
            "Cancelled due to newer version of job" if self._rollout else "Cancelled because job is stopped"
        )
        self._records += [
            each.changed(self._ledger.moment, status="cancelled", cause=cause)
            for each in self._state.deployments.by("job", evaluation.job_key)
            if each.is_active and not (own and own.id == each.id)
        ]

    def _sift(self, allocation: Allocation) -> Seat | None:
        """Ends it if it may not go on. Returns the seat that it holds or held, if that still exists."""
        job, ledger, assignment = self.job, self._ledger, allocation.assignment
        group = self._groups.get(assignment.group)
        seat = self._seat_of(job, group, allocation) if job and group else None
        node = self._state.nodes[allocation.node_id]
        if node.status == "down" and not allocation.is_finished:
            policy = disconnect_policy(self._state, allocation)
            if allocation.unknown_since:  # It may have returned while the server could not record that.
                node = replace(node, status_time=max(node.status_time, ledger.moment.works_since))
            if seat is None or not is_awaited(allocation, node, policy, ledger.moment.time):
                allocation = ledger.lose(allocation)
            else:
                if not allocation.unknown_since:
                    ledger.write(allocation.changed(ledger.moment, unknown_since=node.status_time))
                if policy.replace:
                    ledger.plan.wake(node.status_time + policy.lost_after, "max-disconnect-timeout")
        elif seat is None and allocation.is_live and not self._spares(allocation):
            ledger.stop(allocation, NOT_NEEDED if self._groups else JOB_STOPPED)
        elif seat is None and group and allocation.status == "failed" and not assignment.stop:
            ledger.stop(allocation, NOT_NEEDED)  # So that its seat starts afresh if it comes back.
        elif seat and seat.node_id and allocation.is_live and allocation.must_move:
            ledger.stop(allocation, MIGRATING)
        # What ended under a purged job of the same name is no concern of this one.
        return (
            seat if job and (not allocation.is_finished or assignment.job_index >= job.create_index) else None
        )

    def _spares(self, allocation: Allocation) -> bool:
        is_unwanted = allocation.must_move or self._ledger.evaluation.triggered_by == "job-deregister"
        return allocation.is_spared and self.job is None and not is_unwanted

    def _seat_of(self, job: Job, group: Group, allocation: Allocation) -> Seat | None:
        slot, rollout = allocation.assignment.slot, self._rollout
        if job.is_system:
            is_wanted = slot < group.count and self._ledger.placer.keeps(job, group, allocation)
            return Seat(0, allocation.node_id) if is_wanted else None
        if allocation.is_canary:
            is_wanted = (
                rollout is not None
                and rollout.includes(allocation)
                and rollout.wanted_canaries(group.name) > 0
            )
            return Seat(slot, is_canary=True) if is_wanted else None
        return Seat(slot) if slot < group.count else None

    def _size_deployment(self, job: Job, rollout: Rollout, needs: dict[str, Needs]) -> None:
        """Outdated allocations that it had to pass over join it later, or get a further one if it is over."""
        is_first, joining = rollout.deployment is None, dict[str, GroupRollout]()
        for name, need in needs.items():
            policy = rolling_policy(job, self._groups[name])
            if known := rollout.of(name):
                if job.is_system:  # It follows the number of its nodes.
                    canaries = min(
                        known.desired_canaries, max(len(need.canary_slots) + len(need.outdated), 1)
                    )
                    total = need.members + need.resting + need.changes
                    rollout.amend(name, desired_total=total, desired_canaries=canaries)
            elif policy and (need.changes if is_first else need.outdated):
                # For a system job, `canary` is a percentage.
                share = min(ceil(policy.canary * need.seats / 100), len(need.outdated))
                canaries = share if job.is_system or not need.outdated else policy.canary
                joining[name] = GroupRollout(
                    auto_revert=policy.auto_revert,
                    auto_promote=policy.auto_promote,
                    progress_deadline=policy.progress_deadline,
                    progress_time=self._ledger.moment.time,
                    desired_total=need.changes,
                    desired_canaries=0 if rollout.status == "successful" else canaries,
                )
        if joining and rollout.status in ("running", "paused"):
            rollout.add(joining)
        elif joining and rollout.status != "failed":
            rollout.begin(joining, self._ledger.moment)
