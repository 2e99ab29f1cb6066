"""Compares a job with its allocations, and plans what makes them agree."""

from collections import Counter, defaultdict

from msgspec import Struct, field
from msgspec.structs import replace

from muster.model.allocation import Allocation, Reschedule
from muster.model.assignment import Assignment
from muster.model.evaluation import Evaluation, PlacementFailure
from muster.model.job import Group, Job
from muster.model.moment import Moment, new_id
from muster.scheduler.compare import group_needs_restart
from muster.scheduler.placement import Placer
from muster.scheduler.reschedule import reschedule_delay, reschedules_after
from muster.scheduler.room import group_size
from muster.state.state import State

_NOT_NEEDED = "alloc not needed due to job update"


class Plan(Struct):
    allocations: dict[str, Allocation] = {}  # New and changed ones.
    # By group, how many are to "place", "stop", "ignore", or update "in_place" or "destructive".
    updates: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    failures: dict[str, PlacementFailure] = {}
    reschedule_at: int = 0  # When the first failed allocation that still waits is due.
    is_partial: bool = False  # The budget ran out. A further pass goes on from here.


def reconcile(
    state: State, job: Job | None, renewed_index: int, evaluation: Evaluation, moment: Moment, budget: int
) -> Plan:
    """`job` is None once it is purged. The plan places or updates about `budget` allocations at most."""
    plan = Plan()
    wanted_groups = {group.name: group for group in job.task_groups} if job and not job.stop else {}
    holders: dict[tuple[str, int], Allocation] = {}
    for allocation in state.allocations.by("job", evaluation.job_key):
        assignment = allocation.assignment
        group = wanted_groups.get(assignment.group)
        is_surplus = group is None or assignment.slot >= group.count
        if not allocation.is_finished and state.nodes[allocation.node_id].status == "down":
            allocation = allocation.given_up("alloc is lost since its node is down", moment)
            plan.allocations[allocation.key] = allocation
            plan.updates[assignment.group]["stop"] += 1
        elif allocation.is_live and is_surplus:
            reason = _NOT_NEEDED if wanted_groups else "alloc not needed as its job is stopped"
            allocation = allocation.stopped(
                reason, moment, skip_shutdown_delay=evaluation.skip_shutdown_delay
            )
            plan.allocations[allocation.key] = allocation
            plan.updates[assignment.group]["stop"] += 1
        elif group and is_surplus and allocation.status == "failed" and not assignment.stop:
            # So that its slot starts afresh if the count rises again.
            allocation = plan.allocations[allocation.key] = allocation.stopped(_NOT_NEEDED, moment)
        # What ended under a purged job of the same name is no concern of this one.
        if job and (allocation.is_live or assignment.job_index >= job.create_index):
            rival = holders.get((assignment.group, assignment.slot))
            if rival is None or rival.create_index < allocation.create_index:
                holders[assignment.group, assignment.slot] = allocation
    if job and wanted_groups:
        _Filler(state, job, renewed_index, evaluation, moment, plan).fill(holders, budget)
    return plan


class _Filler:
    """Makes each slot of each group hold one allocation of the current version."""

    def __init__(
        self, state: State, job: Job, renewed_index: int, evaluation: Evaluation, moment: Moment, plan: Plan
    ) -> None:
        self._state = state
        self._job = job
        self._renewed_index = renewed_index
        self._evaluation = evaluation
        self._moment = moment
        self._plan = plan
        self._sizes = {group.name: group_size(group) for group in job.task_groups}
        self._needs_restart: dict[tuple[int, str], bool] = {}
        self._placer = Placer(state, job, moment.random)
        for key in plan.allocations:
            if (stopped := state.allocations[key]).is_live:
                self._placer.room(stopped.node_id).release(stopped.assignment)

    def fill(self, holders: dict[tuple[str, int], Allocation], budget: int) -> None:
        limit = len(self._plan.allocations) + budget
        for group in self._job.task_groups:
            for slot in range(group.count):
                if len(self._plan.allocations) >= limit:
                    self._plan.is_partial = True
                    return
                self._plan.updates[group.name][
                    self._fill_slot(group, slot, holders.get((group.name, slot)))
                ] += 1

    def _fill_slot(self, group: Group, slot: int, holder: Allocation | None) -> str:
        if holder is not None and holder.is_live:
            return self._update(group, holder)
        if holder is None or holder.assignment.stop or holder.assignment.job_index < self._renewed_index:
            self._place(group, slot, holder)
            return "place"
        if self._job.type == "batch" and holder.status == "complete":
            return "ignore"
        return self._reschedule(group, holder)

    def _update(self, group: Group, holder: Allocation) -> str:
        assignment = holder.assignment
        if assignment.job_index == self._job.job_modify_index:
            return "ignore"
        if self._can_stay(group, holder):
            updated = holder.reassigned(
                replace(assignment, job_index=self._job.job_modify_index), self._moment
            )
            self._plan.allocations[holder.key] = replace(updated, evaluation_id=self._evaluation.id)
            return "in_place"
        room = self._placer.room(holder.node_id)
        room.release(assignment)
        stopped = holder.stopped("alloc is being updated due to job update", self._moment)
        if not self._place(group, assignment.slot, stopped):
            room.take(assignment)  # The old version serves on until the new one has somewhere to go.
        return "destructive"

    def _can_stay(self, group: Group, holder: Allocation) -> bool:
        key = (holder.assignment.job_index, group.name)
        if key not in self._needs_restart:
            old_job = self._state.assigned_job(holder)
            old_group = old_job.group(group.name)
            self._needs_restart[key] = (
                old_group is None
                or old_job.type != self._job.type
                or group_needs_restart(old_job, old_group, self._job, group)
            )
        node = self._state.nodes[holder.node_id]
        return not self._needs_restart[key] and self._placer.is_in_datacenters(node.profile)

    def _reschedule(self, group: Group, failed: Allocation) -> str:
        policy, now = group.reschedule_policy, self._moment.time
        delay = 0 if self._evaluation.force_reschedule else reschedule_delay(failed, policy)
        if delay is None:
            return "ignore"
        due = failed.finish_time + delay
        if delay and due > now:
            self._plan.reschedule_at = min(self._plan.reschedule_at or due, due)
            return "ignore"
        self._place(
            group,
            failed.assignment.slot,
            failed.stopped("alloc was rescheduled because it failed", self._moment),
            reschedules_after(failed, policy, delay or policy.delay, now),
        )
        return "place"

    def _place(
        self, group: Group, slot: int, previous: Allocation | None, reschedules: tuple[Reschedule, ...] = ()
    ) -> bool:
        """`previous` is written, as it is given, only if its replacement finds room."""
        moment, size, failures = self._moment, self._sizes[group.name], self._plan.failures
        avoid_node_id = reschedules[-1].previous_node_id if reschedules else ""
        # Once a group has failed, only room that its predecessor has just released can make a difference.
        if group.name in failures and (
            previous is None or self._placer.room(previous.node_id).shortage(group, size)
        ):
            room = None
        else:
            room = self._placer.choose(group, size, avoid_node_id)
        if room is None:
            failure = failures.get(group.name)
            failures[group.name] = (
                replace(failure, unplaced=failure.unplaced + 1)
                if failure
                else self._placer.explain(group, size)
            )
            return False
        assignment = Assignment(
            id=new_id(moment.random),
            namespace=self._job.namespace,
            job_id=self._job.id,
            job_index=self._job.job_modify_index,
            group=group.name,
            slot=slot,
            size=size,
            ports=room.choose_ports(group, moment.random),
            previous_id=previous.key if previous else "",
        )
        room.take(assignment)
        self._plan.allocations[assignment.id] = Allocation(
            assignment=assignment,
            node_id=room.profile.id,
            evaluation_id=self._evaluation.id,
            reschedules=reschedules,
            create_index=moment.index,
            assignment_index=moment.index,
            modify_index=moment.index,
            create_time=moment.time,
            modify_time=moment.time,
        )
        if previous:
            self._plan.allocations[previous.key] = replace(
                previous, next_id=assignment.id, modify_index=moment.index, modify_time=moment.time
            )
        return True
