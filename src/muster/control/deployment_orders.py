"""What an operator can do to a deployment."""

from collections.abc import Collection

from msgspec.structs import replace

from muster.control import deployment_steps as steps
from muster.control.refusal import NotFoundError, RefusedError
from muster.model.deployment import Deployment
from muster.model.moment import Moment
from muster.state.changes import Changes
from muster.state.state import State


def promote_deployment(
    state: State, moment: Moment, deployment_id: str, groups: Collection[str] | None = None
) -> Changes:
    """None stands for every group that has canaries."""
    deployment = _require_active(state, deployment_id, "promote")
    if deployment.status == "paused":
        raise RefusedError("can't promote a paused deployment; resume it first")
    for name in groups or ():
        if name not in deployment.groups:
            raise RefusedError(f'the deployment has no task group "{name[:200]}"')
    missing = steps.missing_canaries(state, deployment)
    missing = {name: short for name, short in missing.items() if groups is None or name in groups}
    if not missing:
        raise RefusedError("no canaries to promote")
    for name, short in missing.items():
        if short:
            wanted = deployment.groups[name].desired_canaries
            raise RefusedError(f'Task group "{name}" has {wanted - short}/{wanted} healthy allocations')
    return Changes(steps.promoted(state, deployment, missing, moment))


def pause_deployment(state: State, moment: Moment, deployment_id: str, *, is_paused: bool) -> Changes:
    deployment = _require_active(state, deployment_id, "pause" if is_paused else "resume")
    if is_paused == (deployment.status == "paused"):
        return Changes()
    if is_paused:
        return Changes([deployment.changed(moment, status="paused")])
    groups = {name: replace(group, progress_time=moment.time) for name, group in deployment.groups.items()}
    resumed = deployment.changed(moment, status="running", groups=groups)
    return Changes([resumed, steps.next_step(state, deployment, moment)])


def fail_deployment(state: State, moment: Moment, deployment_id: str) -> Changes:
    deployment = _require_active(state, deployment_id, "fail")
    reverts = any(group.auto_revert for group in deployment.groups.values())
    return Changes(steps.failed(state, deployment, "Deployment marked as failed", moment, reverts=reverts))


def judge_allocations(
    state: State, moment: Moment, deployment_id: str, *, healthy: Collection[str], unhealthy: Collection[str]
) -> Changes:
    """As in Nomad, one that is called unhealthy fails the deployment at once."""
    deployment = _require_active(state, deployment_id, "set the health of allocations for a")
    verdicts = dict.fromkeys(healthy, True) | dict.fromkeys(unhealthy, False)
    if not verdicts:
        raise RefusedError("must specify at least one healthy or unhealthy allocation ID")
    decided = [each for each in steps.members(state, deployment) if each.key in verdicts]
    if strangers := verdicts.keys() - {each.key for each in decided}:
        raise RefusedError(f'alloc "{min(strangers)[:200]}" is not part of deployment "{deployment.id}"')
    deployment, written = steps.judged(deployment, decided, verdicts, moment)
    sunk = [deployment.groups[each.assignment.group] for each in decided if not verdicts[each.key]]
    if not sunk:
        return Changes([deployment, *written, steps.next_step(state, deployment, moment)])
    cause, reverts = "Failed due to unhealthy allocations", any(group.auto_revert for group in sunk)
    return Changes([*written, *steps.failed(state, deployment, cause, moment, reverts=reverts)])


def _require_active(state: State, deployment_id: str, verb: str) -> Deployment:
    deployment = state.deployments.get(deployment_id)
    if deployment is None:
        raise NotFoundError("deployment not found")
    if not deployment.is_active or steps.is_superseded(state, deployment):
        raise RefusedError(f"can't {verb} terminal deployment")
    return deployment
