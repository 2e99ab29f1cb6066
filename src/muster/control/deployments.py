"""Judges the allocations of deployments, and promotes, fails and reverts them.

The scheduler makes a deployment, takes each next step, and finds it successful.
"""

from collections import Counter
from collections.abc import Iterable

from muster.control import deployment_steps as steps
from muster.control.agenda import Agenda, Review
from muster.model.allocation import Allocation
from muster.model.deployment import Deployment
from muster.model.moment import Moment
from muster.model.policy import UpdateStrategy
from muster.state.changes import Changes, Record
from muster.state.state import State
from muster.text.duration import SECOND

_VERDICTS_PER_REVIEW = 200
# What a node reported before the server was away may be out of date, until it has had time to connect.
_TIME_TO_HEAR = 2 * SECOND


def review_deployment(state: State, moment: Moment, deployment_id: str, works_since: int) -> Review:
    deployment = state.deployments.get(deployment_id)
    if deployment is None or not deployment.is_active or steps.is_superseded(state, deployment):
        return Review()
    policies = {group.name: group.update for group in state.job_versions[deployment.version_key].task_groups}
    members, verdicts, due = steps.members(state, deployment), dict[str, bool](), list[int]()
    for each in members:
        policy = policies[each.assignment.group]
        if policy and (outlook := _outlook(state, each, policy, works_since, moment.time)):
            if outlook[0] > moment.time:
                due.append(outlook[0])
            elif len(verdicts) < _VERDICTS_PER_REVIEW:
                verdicts[each.key] = outlook[1]
    if verdicts:  # These changes bring another review, which draws the conclusions.
        decided = [each for each in members if each.key in verdicts]
        deployment, written = steps.judged(deployment, decided, verdicts, moment)
        return Review(Changes([deployment, *written, steps.next_step(state, deployment, moment)]))
    if deployment.status == "running":
        deadlines = _deadlines(deployment, members, works_since)
        if records := _conclusion(state, moment, deployment, members, deadlines):
            return Review(Changes(records))
        due += deadlines.values()
    return Review(due=min(due, default=None))


def _outlook(
    state: State, allocation: Allocation, policy: UpdateStrategy, works_since: int, now: int
) -> tuple[int, bool] | None:
    """When it gets its verdict if nothing changes, and whether it is healthy then."""
    trial, report, assignment = allocation.trial, allocation.report, allocation.assignment
    if trial is None or trial.is_healthy is not None or assignment.stop or allocation.unknown_since:
        return None
    if allocation.is_finished:
        return None if report and report.is_abandoned else (0, False)
    if policy.health_check == "manual" or assignment.awaited_id:
        return None
    since = allocation.good_since(policy.health_check)
    if not since or report is None or report.job_index != assignment.job_index:
        return max(trial.start_time, works_since) + policy.healthy_deadline, False
    if allocation.node_id in state.silences or state.nodes[allocation.node_id].status == "down":
        return now + SECOND, True  # Its last report is in doubt.
    heard_time = works_since + _TIME_TO_HEAR if allocation.modify_time < works_since else 0
    return max(max(since, trial.start_time) + policy.min_healthy_time, heard_time), True


def _deadlines(deployment: Deployment, members: list[Allocation], works_since: int) -> dict[str, int]:
    """By when each group must make progress, unless it is done or only waits for an operator."""
    healthy = Counter(each.assignment.group for each in members if steps.is_healthy(each))
    live = Counter(each.assignment.group for each in members if each.is_live)
    return {
        name: max(group.progress_time, works_since) + group.progress_deadline
        for name, group in deployment.groups.items()
        if group.progress_deadline
        and healthy[name]
        < max(live[name], group.desired_canaries if group.awaits_promotion else group.desired_total)
    }


def _conclusion(
    state: State, moment: Moment, deployment: Deployment, members: list[Allocation], deadlines: dict[str, int]
) -> list[Record]:
    groups = deployment.groups
    sunk = [name for name, group in groups.items() if group.unhealthy and not group.progress_deadline]
    late = [name for name, deadline in deadlines.items() if deadline <= moment.time]
    if sunk or late:
        cause = f"Failed due to {'unhealthy allocations' if sunk else 'progress deadline'}"
        reverts = any(groups[name].auto_revert for name in sunk or late)
        return steps.failed(state, deployment, cause, moment, reverts=reverts)
    missing = steps.missing_canaries(deployment, members)
    if missing and all(groups[name].auto_promote and not short for name, short in missing.items()):
        promoted = steps.promoted(deployment, members, missing, moment)
        return [*promoted, steps.next_step(state, deployment, moment)]
    return []


def _active(state: State) -> Iterable[str]:
    return [each.id for each in state.deployments if each.is_active]


def _concerned(state: State, record: Record) -> Iterable[str]:
    if isinstance(record, Allocation):
        return (record.trial.deployment_id,) if record.trial else ()
    return (record.id,) if isinstance(record, Deployment) else ()


DEPLOYMENTS = Agenda[str]("deployments", _active, _concerned, review_deployment)
