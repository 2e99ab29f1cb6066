"""Brings a restored state up to what one node has. The node's word is the later, and counts."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from muster.control.allocations import with_report
from muster.control.restore.versions import adopt_child, adopt_versions
from muster.control.restore.vouching import is_true_child
from muster.model.allocation import Allocation
from muster.model.deployment import Trial
from muster.model.job import Job, JobKey
from muster.model.moment import Moment
from muster.model.report import Report, TaskEvent, TaskReport
from muster.state.changes import Changes, Record
from muster.state.state import State

_ENDED = "it ended after the snapshot was saved, and how is not known"
_NEVER_TOLD = "its node had not been told of it before the restore"
_REPLACED = "it was replaced while its node was away after a restore"


class Adoption:
    """Applies its changes to the state, which is therefore a draft or a snapshot's own."""

    def __init__(self, state: State, moment: Moment, node_id: str, *, is_doubted: bool = False) -> None:
        self._is_doubted = is_doubted
        self._state = state
        self._moment = moment
        self._node_id = node_id
        self._is_late = not state.cluster.is_held
        self.changed: list[Allocation] = []

    def take(self, seen: Sequence[Allocation], jobs: Iterable[Job], position: tuple[int, int]) -> None:
        """`seen` is all that the node has, and `position` how far it has been told."""
        state = self._state
        strangers = self._strangers(seen) if self._is_late else set()
        indexes = adopt_versions(state, self._moment, jobs)
        for each in seen:
            assignment = each.assignment
            if (index := indexes[assignment.version_key]) != assignment.job_index:
                if each.is_finished:
                    continue  # Its node would keep a version under an index that means another here.
                assignment = replace(assignment, job_index=index)
                each = replace(each, assignment=assignment, foreign_job_index=each.assignment.job_index)
            if (known := state.allocations.get(each.key)) is None:
                self._adopt(replace(each, is_spared=each.is_spared or assignment.job_key in strangers))
            elif known.node_id == self._node_id and not self._is_overruled(known):
                self._update(known, each)
        present = {each.key for each in seen}
        for known in list(state.allocations.by("node", self._node_id)):
            is_from_before = known.create_index <= state.cluster.restore_index
            if is_from_before and known.key not in present and not known.is_finished:
                self._end(known, position)

    def _strangers(self, seen: Sequence[Allocation]) -> set[JobKey]:
        """The jobs that no review has shown, and no operator has stopped."""
        state = self._state
        return {
            key
            for key in {each.assignment.job_key for each in seen}
            if key not in state.jobs and all(each.is_spared for each in state.allocations.by("job", key))
        }

    def _is_overruled(self, known: Allocation) -> bool:
        """After the confirmation, the server's orders stand. The node's report is taken as any other."""
        is_reassigned = known.assignment_index > self._state.cluster.restore_index
        return self._is_late and (known.assignment.stop or is_reassigned or known.is_adopted)

    def _adopt(self, seen: Allocation) -> None:
        state, moment = self._state, self._moment
        job = state.assigned_job(seen)
        # Once it is registered, other nodes may be told to run it.
        if seen.is_live and (not self._is_doubted or (not self._is_late and is_true_child(state, job))):
            state.apply(adopt_child(state, moment, job), moment.index)
        adopted = self._with_report_of(replace(seen, is_adopted=True, trial=_trial(None, seen, moment)), seen)
        if self._is_late and adopted.is_live and self._is_slot_taken(adopted):
            adopted = adopted.stopped(_REPLACED, moment)
        self._write(adopted)

    def _update(self, known: Allocation, seen: Allocation) -> None:
        moment = self._moment
        if known.report and known.report.is_finished and seen.is_finished and not seen.assignment.stop:
            return  # A node is not told of a stop that comes after the end.
        merged = replace(
            known,
            assignment=seen.assignment,
            assignment_index=known.assignment_index if seen.assignment == known.assignment else moment.index,
            foreign_job_index=seen.foreign_job_index,
            trial=_trial(known, seen, moment),
            lost=seen.lost,
            unknown_since=seen.unknown_since,
            next_id="" if seen.is_live else known.next_id,
        )
        self._write(self._with_report_of(merged, seen))

    def _with_report_of(self, allocation: Allocation, seen: Allocation) -> Allocation:
        moment = self._moment
        if seen.report:
            allocation = with_report(self._state, moment, allocation, seen.report)
        finish_time = (seen.finish_time or allocation.finish_time or moment.time) if seen.is_finished else 0
        return allocation.changed(moment, report=seen.report, finish_time=finish_time)

    def _end(self, known: Allocation, position: tuple[int, int]) -> None:
        """A node forgets only what has ended. Batch work that it may have done is not run again."""
        moment, job = self._moment, self._state.assigned_job(known)
        if known.report is None and position[1] < known.create_index:
            self._write(known.given_up(_NEVER_TOLD, moment))
            return
        event = TaskEvent(type="Terminated", time=moment.time, message=_ENDED)
        report = known.report or Report(
            allocation_id=known.key, job_index=job.job_modify_index, status="pending", tasks={}
        )
        tasks = {
            spec.name: replace(report.tasks.get(spec.name, TaskReport()), state="dead", events=(event,))
            for spec in self._state.running_group(known).tasks
        }
        report = replace(report, status="complete", tasks=tasks, checks={})
        ended = replace(
            with_report(self._state, moment, known, report), finish_time=moment.time, unknown_since=0
        )
        self._write(ended if job.is_batch or known.assignment.stop else ended.stopped(_ENDED, moment))

    def _is_slot_taken(self, late: Allocation) -> bool:
        state, own = self._state, late.assignment
        return not state.assigned_job(late).is_system and any(
            (each.assignment.group, each.assignment.slot) == (own.group, own.slot)
            and each.is_live
            and each.is_canary == late.is_canary
            and each.node_id != self._node_id
            and state.nodes[each.node_id].is_in_touch
            for each in state.allocations.by("job", own.job_key)
        )

    def _write(self, allocation: Allocation) -> None:
        """Links it with what it replaced and what replaced it, whichever node was heard first."""
        allocations, moment = self._state.allocations, self._moment
        claimants = allocations.by("adopted_after", allocation.key)
        successor = next(
            (each for each in claimants if each.assignment.job_key == allocation.assignment.job_key), None
        )
        if successor and not allocation.is_live and not allocation.next_id:
            allocation = replace(allocation, next_id=successor.key)
        records: list[Record] = [allocation]
        previous = allocations.get(allocation.assignment.previous_id)
        is_same_job = previous is not None and previous.assignment.job_key == allocation.assignment.job_key
        if previous and is_same_job and not previous.is_live and not previous.next_id:
            records.append(previous.changed(moment, next_id=allocation.key))
        self._state.apply(Changes(records), moment.index)
        self.changed.append(allocation)


def _trial(known: Allocation | None, seen: Allocation, moment: Moment) -> Trial | None:
    """A canary stays one without its deployment, or the catalog would send it everybody's requests."""
    is_canary = seen.assignment.is_canary
    if known and known.trial and known.assignment.job_index == seen.assignment.job_index:
        return replace(known.trial, is_canary=is_canary)
    return Trial(deployment_id="", start_time=moment.time, is_canary=True) if is_canary else None
