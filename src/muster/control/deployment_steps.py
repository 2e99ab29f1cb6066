"""The moves of a deployment, whether an operator or the server itself decides on them."""

from collections import Counter
from collections.abc import Collection, Mapping

from msgspec.structs import replace

from muster.control.refusal import RefusedError
from muster.control.versions import restore_version
from muster.model.allocation import Allocation
from muster.model.deployment import Deployment
from muster.model.evaluation import Evaluation, new_evaluation
from muster.model.job import Job
from muster.model.moment import Moment
from muster.state.changes import Record
from muster.state.state import State


def members(state: State, deployment: Deployment) -> list[Allocation]:
    own = state.allocations.by("job", deployment.job_key)
    return [each for each in own if each.trial and each.trial.deployment_id == deployment.id]


def is_healthy(allocation: Allocation) -> bool:
    return allocation.is_live and allocation.trial is not None and allocation.trial.is_healthy is True


def judged(
    deployment: Deployment, allocations: Collection[Allocation], verdicts: Mapping[str, bool], moment: Moment
) -> tuple[Deployment, list[Allocation]]:
    """`verdicts` says, by id, whether each of `allocations` is healthy."""
    written, healthy, unhealthy = [], Counter[str](), Counter[str]()
    for each in allocations:
        assert each.trial is not None
        old, new, name = each.trial.is_healthy, verdicts[each.key], each.assignment.group
        healthy[name] += new - (old is True)
        unhealthy[name] += (not new) - (old is False)
        trial = replace(each.trial, is_healthy=new, verdict_time=moment.time, verdict_index=moment.index)
        written.append(each.changed(moment, trial=trial))
    groups = {
        name: replace(
            group,
            healthy=group.healthy + healthy[name],
            unhealthy=group.unhealthy + unhealthy[name],
            progress_time=moment.time if healthy[name] > 0 else group.progress_time,
        )
        for name, group in deployment.groups.items()
    }
    return deployment.changed(moment, groups=groups), written


def _canaries(state: State, deployment: Deployment) -> list[Allocation]:
    ids = (key for group in deployment.groups.values() for key in group.placed_canaries)
    return [each for each in map(state.allocations.get, ids) if each and each.is_canary and each.is_live]


def missing_canaries(state: State, deployment: Deployment) -> dict[str, int]:
    """For each group that awaits promotion, how many healthy canaries it is short of."""
    healthy = Counter(each.assignment.group for each in _canaries(state, deployment) if is_healthy(each))
    return {
        name: max(group.desired_canaries - healthy[name], 0)
        for name, group in deployment.groups.items()
        if group.awaits_promotion
    }


def promoted(state: State, deployment: Deployment, names: Collection[str], moment: Moment) -> list[Record]:
    groups = {
        name: replace(group, promoted=True, progress_time=moment.time) if name in names else group
        for name, group in deployment.groups.items()
    }
    canaries = [
        each.reassigned(replace(each.assignment, is_canary=False), moment).changed(
            moment, trial=replace(each.trial, is_canary=False)
        )
        for each in _canaries(state, deployment)
        if each.trial and each.assignment.group in names
    ]
    return [deployment.changed(moment, groups=groups), *canaries, next_step(state, deployment, moment)]


def failed(
    state: State, deployment: Deployment, cause: str, moment: Moment, *, reverts: bool
) -> list[Record]:
    """With an evaluation, which stops its canaries or rolls out the version that it went back to."""
    key, records = deployment.job_key, list[Record]()
    job = state.job_versions[deployment.version_key]
    stable = [index for index in state.jobs[key].stable if index != deployment.job_index]
    if reverts and not stable:
        cause += " - no stable job version to auto revert to"
    elif reverts:
        earlier = state.job_versions[(*key, max(stable))]
        try:
            job, records = restore_version(state, moment, earlier)
            why_not = "" if records else "current job has same specification"
        except RefusedError as error:
            why_not = str(error)
        refusal = f" - not rolling back to stable job version {earlier.version} as {why_not}"
        cause += refusal if why_not else f" - rolling back to job version {earlier.version}"
    evaluation = _evaluation(job, deployment, moment)
    return [deployment.changed(moment, status="failed", cause=cause), *records, evaluation]


def next_step(state: State, deployment: Deployment, moment: Moment) -> Evaluation:
    return _evaluation(state.job_versions[deployment.version_key], deployment, moment)


def _evaluation(job: Job, deployment: Deployment, moment: Moment) -> Evaluation:
    return replace(new_evaluation(job, "deployment-watcher", moment), deployment_id=deployment.id)


def is_superseded(state: State, deployment: Deployment) -> bool:
    """Its job has moved on, and the evaluation that is on its way will cancel it."""
    job = state.job(deployment.job_key)
    return job is None or job.job_modify_index != deployment.job_index
