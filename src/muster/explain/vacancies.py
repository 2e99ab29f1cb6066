"""Why a place in a group has no allocation that runs."""

from functools import cached_property

from muster.explain.finding import Account
from muster.explain.notes import rollout_note
from muster.explain.tasks import failed_task
from muster.explain.wording import LATEST_TIME, allocation_command, clock_time, command, node_command
from muster.model.allocation import Allocation
from muster.model.job import Group, Job
from muster.scheduler.absence import disconnect_policy
from muster.scheduler.reschedule import reschedule_delay
from muster.scheduler.rollout import Rollout
from muster.state.state import State
from muster.text.placement import placement_reasons
from muster.wire.evaluation import failures_to_wire

_HELD = Account(
    "held",
    "nothing is placed or started until the restored snapshot is confirmed",
    'Review what the restore would change, and then run "muster operator snapshot confirm".',
    command("operator snapshot review"),
)
_PAUSED = Account(
    "scheduler-paused",
    "the scheduler is paused",
    "Let the scheduler go on.",
    command("operator scheduler set-config -pause-eval-broker=false"),
)


class Vacancies:
    def __init__(self, state: State, job: Job, group: Group) -> None:
        self._state, self._job, self._group = state, job, group
        self._rollout = Rollout(state, job)
        self.rollout_note = rollout_note(state, job, group, self._rollout.deployment)
        self._renewed_index = state.jobs[job.key].renewed_index
        waiting = [each for each in state.evaluations.by("job", job.key) if each.is_open]
        self._wake_time = min((each.wait_until for each in waiting if each.wait_until), default=0)
        self.failure = next(
            (each.failures[group.name] for each in waiting if group.name in each.failures), None
        )

    @cached_property
    def unplaced(self) -> Account:
        """For a place that the scheduler would fill now, if it could."""
        job, note = self._job, self.rollout_note
        if self._state.cluster.is_held:
            return _HELD
        if self._state.scheduler_config.pause_eval_broker:
            return _PAUSED
        if self.failure:
            return self.no_room
        if note and note.cause == "deployment-paused":
            return note._replace(cause="deployment-stuck", reason="its deployment is paused")
        status = command("job status", job.id, namespace=job.namespace)
        return Account("scheduling", "the scheduler has not placed it yet", "Give it a moment.", status)

    @cached_property
    def no_room(self) -> Account:
        assert self.failure is not None
        (metrics,) = (failures_to_wire({"": self.failure}) or {}).values()
        reasons = "; ".join(each[0].lower() + each[1:] for each in placement_reasons(metrics))
        if self.failure.exhausted:
            step = "Free or add capacity, or let the job ask for less."
        elif self.failure.filtered:
            step = "Change what the job requires of a node, or add a node that has it."
        else:
            step = "Bring up a node in the job's datacenters and node pool, or make one eligible."
        step += " It is placed as soon as it fits."
        return Account("no-room", f"no node can take it: {reasons}", step, command("node status"))

    def unreported(self, allocation: Allocation) -> Account:
        if self._state.cluster.is_held:
            return _HELD
        node = self._state.nodes[allocation.node_id]
        reason = f'it is placed on node "{node.profile.name}", which has not reported on it yet'
        step = "If that lasts, see whether the node's agent runs and can reach the servers."
        return Account("unreported", reason, step, node_command(node.key))

    def outdated(self) -> Account:
        """For an allocation of an earlier version, which lacks the service."""
        job, note = self._job, self.rollout_note
        reason = f"the service is new in version {job.version}, and these allocations run an earlier one"
        if note and note.cause != "promotion":
            return note._replace(cause="deployment-stuck", reason=reason)
        if self.failure:
            return self.no_room._replace(cause="deployment-stuck", reason=reason)
        if note:
            return note._replace(cause="old-version", reason=reason)
        step = "It appears as they are updated."
        return Account("old-version", reason, step, command("job status", job.id, namespace=job.namespace))

    def after(self, ended: Allocation) -> Account | None:
        """For the place of one that has ended or is stopped. None if nothing of it is worth telling."""
        if ended.lost:
            return self._after_loss(ended)
        if ended.preempted_by:
            return self._following("its allocation was evicted for a job of higher priority")
        if ended.assignment.stop and ended.must_move:
            return self._following(f'its allocation was drained off node "{self._node_name(ended)}"')
        is_abandoned = ended.report is not None and ended.report.is_abandoned
        if ended.assignment.stop or is_abandoned or self.is_renewed(ended):
            return None
        return self._after_failure(ended)

    def is_renewed(self, ended: Allocation) -> bool:
        """The job has changed since, so it runs again whatever became of it."""
        is_earlier = ended.assignment.job_index < self._renewed_index
        return is_earlier and not self._rollout.holds_back(self._group.name)

    def _after_loss(self, lost: Allocation) -> Account:
        reason = f'its allocation was lost on node "{self._node_name(lost)}"'
        patience = disconnect_policy(self._state, lost).stop_on_client_after
        if patience and 0 < self._wake_time <= (due := min(lost.finish_time + patience, LATEST_TIME)):
            reason += f"; it is replaced at {clock_time(due)}, when stop_on_client_after has surely ended it"
            return Account(
                "rescheduling", reason, "Wait, or bring the node back.", node_command(lost.node_id), due
            )
        return self._following(reason)

    def _after_failure(self, ended: Allocation) -> Account:
        job, policy = self._job, self._group.reschedule_policy
        failure = failed_task(ended) or Account(
            "", "its tasks have ended", "See why they did.", allocation_command("alloc status", ended)
        )
        delay = reschedule_delay(ended, policy)
        was_healthy = ended.trial is not None and ended.trial.is_healthy
        if self._rollout.status == "failed" and self._rollout.includes(ended) and not was_healthy:
            end = "its deployment has failed, so it is not rescheduled"
        elif job.type == "sysbatch" or (delay is None and not policy.attempts):
            end = "its job does not reschedule it"
        elif delay is None:
            end = f"it has used up its reschedule attempts ({policy.attempts})"
        else:
            due = min(ended.finish_time + delay, LATEST_TIME)
            is_blocked = self.failure and not 0 < self._wake_time <= due
            if is_blocked or self.unplaced in (_HELD, _PAUSED):
                return self._following(failure.reason)
            reason = f"{failure.reason}; it is rescheduled at {clock_time(due)}"
            return failure._replace(cause="rescheduling", reason=reason, retry_time=due)
        step = f'{failure.next_step} Then run a corrected job, or give "job eval" its -force-reschedule flag.'
        return failure._replace(cause="given-up", reason=f"{failure.reason}; {end}", next_step=step)

    def _following(self, event: str) -> Account:
        return self.unplaced._replace(reason=f"{event}, and {self.unplaced.reason}")

    def _node_name(self, allocation: Allocation) -> str:
        return self._state.nodes[allocation.node_id].profile.name
