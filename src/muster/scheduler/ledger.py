"""The writes of one pass, and the few moves of which every plan is made."""

from typing import NamedTuple

from msgspec.structs import replace

from muster.model.allocation import Allocation, Reschedule
from muster.model.assignment import Assignment
from muster.model.deployment import Trial
from muster.model.evaluation import Evaluation, new_evaluation
from muster.model.job import Group, Job, JobKey
from muster.model.moment import Moment, new_id
from muster.scheduler.forebears import forebears, keeps_its_disk
from muster.scheduler.placement import Placer
from muster.scheduler.plan import Plan
from muster.scheduler.spot import Spot
from muster.state.state import State


class Order(NamedTuple):
    """For one new allocation."""

    job: Job
    group: Group
    slot: int
    node_id: str = ""  # Of a system job.
    previous: Allocation | None = None  # It is written, as it is given, only if the new one finds room.
    reschedules: tuple[Reschedule, ...] = ()
    trial: Trial | None = None


class Ledger:
    def __init__(self, state: State, evaluation: Evaluation, moment: Moment) -> None:
        self.state = state
        self.evaluation = evaluation
        self.moment = moment
        self.placer = Placer(state, moment.random)
        self.plan = Plan()
        self.allocations: dict[str, Allocation] = {}
        self.evaluations: dict[JobKey, Evaluation] = {}  # For the jobs that were preempted.
        self._full: set[tuple[int, str, int | None]] = set()  # The versions of groups that found no node.

    def begin_pass(self, moment: Moment) -> None:
        """The writes so far are in the state now."""
        self.moment, self.allocations, self.evaluations = moment, {}, {}
        self.placer.begin_pass()

    def current(self, allocation_id: str) -> Allocation | None:
        return self.allocations.get(allocation_id) or self.state.allocations.get(allocation_id)

    def write(self, allocation: Allocation) -> Allocation:
        self.allocations[allocation.key] = allocation
        return allocation

    def count(self, group: str, kind: str) -> None:
        self.plan.updates[group][kind] += 1

    def stop(self, allocation: Allocation, reason: str) -> Allocation:
        if allocation.is_live:
            self.placer.release(allocation)
            self.count(allocation.assignment.group, "stop")
        skips = self.evaluation.skip_shutdown_delay
        return self.write(allocation.stopped(reason, self.moment, skip_shutdown_delay=skips))

    def lose(self, allocation: Allocation) -> Allocation:
        if allocation.is_live:
            self.placer.release(allocation)
        self.count(allocation.assignment.group, "stop")
        return self.write(allocation.given_up("alloc is lost since its node is down", self.moment))

    def place(self, order: Order, *, released_on: str = "") -> Allocation | None:
        """`released_on` is the node on which room was given up for it."""
        spot = self._find(order, released_on)
        if spot is None:
            return None
        job, moment, previous = order.job, self.moment, order.previous
        assignment = Assignment(
            id=new_id(moment.random),
            namespace=job.namespace,
            job_id=job.id,
            job_index=job.job_modify_index,
            group=order.group.name,
            slot=order.slot,
            size=spot.size,
            ports=spot.ports,
            cores=spot.cores,
            oversubscribes=spot.oversubscribes,
            is_canary=order.trial is not None and order.trial.is_canary,
            previous_id=previous.key if previous else "",
            awaited_id=self._still_running(previous) if previous else "",
        )
        allocation = Allocation(
            assignment=assignment,
            node_id=spot.node_id,
            evaluation_id=self.evaluation.id,
            score=spot.score,
            trial=order.trial,
            reschedules=order.reschedules,
            create_index=moment.index,
            assignment_index=moment.index,
            modify_index=moment.index,
            create_time=moment.time,
            modify_time=moment.time,
        )
        for victim in spot.victims:
            self._evict(victim, assignment.id)
        self.placer.take(self.write(allocation))
        if previous:
            self.write(previous.changed(moment, next_id=assignment.id))
        return allocation

    def _find(self, order: Order, released_on: str) -> Spot | None:
        job, group, failures = order.job, order.group, self.plan.failures
        slot = order.slot if group.has_volumes_by_slot else None  # Otherwise one slot is like another.
        version = (job.job_modify_index, group.name, slot)
        if spot := self._beside_its_disk(order, slot):
            return spot
        # Once no node had room, only what has just been released can make a difference.
        only = order.node_id or (released_on if version in self._full else "")
        if only or version not in self._full:
            avoid = order.reschedules[-1].previous_node_id if order.reschedules else ""
            if spot := self.placer.choose(job, group, avoid=avoid, only=only, slot=slot):
                return spot
        if not order.node_id:  # A system job's nodes are explained together.
            self._full.add(version)
            known = failures.get(group.name)
            failures[group.name] = (
                replace(known, unplaced=known.unplaced + 1)
                if known
                else self.placer.explain(job, group, slot=slot)
            )
        return None

    def _beside_its_disk(self, order: Order, slot: int | None) -> Spot | None:
        """Even where it has failed, but not at another job's expense."""
        if order.node_id or not keeps_its_disk(order.group):
            return None
        earlier = forebears(order.previous, self.current)
        for node_id in dict.fromkeys(each.node_id for each in reversed(earlier)):
            spot = self.placer.choose(order.job, order.group, only=node_id, slot=slot)
            if spot and not spot.victims:
                return spot
        return None

    def _still_running(self, previous: Allocation) -> str:
        """After two quick updates, the one that still runs is two back."""
        for each in (self.current(previous.assignment.awaited_id), previous):
            if each and each.assignment.stop and not each.is_finished:
                return each.key
        return ""

    def _evict(self, victim: Allocation, allocation_id: str) -> None:
        self.placer.release(victim)
        stopped = victim.stopped(f"Preempted by alloc ID {allocation_id}", self.moment)
        self.plan.preempted.append(self.write(replace(stopped, preempted_by=allocation_id)))
        if job := self.state.job(victim.assignment.job_key):
            self.evaluations.setdefault(job.key, new_evaluation(job, "preemption", self.moment))
