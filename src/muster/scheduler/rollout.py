"""The deployment of the version that is being reconciled: what it allows, and what it is told."""

from collections import Counter

from msgspec.structs import replace

from muster.model.allocation import Allocation
from muster.model.deployment import Deployment, GroupRollout, Trial
from muster.model.job import Group, Job
from muster.model.moment import Moment, new_id
from muster.model.policy import UpdateStrategy
from muster.state.state import State


def rolling_policy(job: Job, group: Group | None) -> UpdateStrategy | None:
    """None if all of the group's allocations are replaced at once."""
    policy = group.update if group and not job.is_batch else None
    return policy if policy and policy.max_parallel else None


class Rollout:
    def __init__(self, state: State, job: Job) -> None:
        self._state = state
        self._job = job
        self.deployment = self._stored()
        self._placed = Counter[str]()
        self._canaries: dict[str, list[str]] = {}

    def resume(self) -> bool:
        """At the start of a later pass. False if what was worked out before no longer holds."""
        before, self.deployment = self.deployment, self._stored()
        return _stage(before) == _stage(self.deployment)

    @property
    def status(self) -> str:
        return self.deployment.status if self.deployment else ""

    def begin(self, groups: dict[str, GroupRollout], moment: Moment) -> None:
        job = self._job
        self.deployment = Deployment(
            id=new_id(moment.random),
            namespace=job.namespace,
            job_id=job.id,
            job_index=job.job_modify_index,
            job_version=job.version,
            job_create_index=job.create_index,
            priority=job.priority,
            groups=groups,
            create_index=moment.index,
            modify_index=moment.index,
            create_time=moment.time,
            modify_time=moment.time,
        )

    def add(self, groups: dict[str, GroupRollout]) -> None:
        assert self.deployment is not None
        self.deployment = replace(self.deployment, groups=self.deployment.groups | groups)

    def of(self, group: str) -> GroupRollout | None:
        """None if the group is not in a deployment that is still going on."""
        return self.deployment.groups.get(group) if self.deployment and self.deployment.is_active else None

    def wanted_canaries(self, group: str) -> int:
        rollout = self.of(group)
        return rollout.desired_canaries if rollout and rollout.awaits_promotion else 0

    def holds_back(self, group: str) -> bool:
        """Whether the new version may not spread in the group."""
        if rolling_policy(self._job, self._job.group(group)) is None:
            return False
        return self.status in ("paused", "failed") or self.wanted_canaries(group) > 0

    def includes(self, allocation: Allocation) -> bool:
        trial, deployment = allocation.trial, self.deployment
        return trial is not None and deployment is not None and trial.deployment_id == deployment.id

    def trial(self, group: str, moment: Moment, *, is_canary: bool = False) -> Trial | None:
        if self.deployment is None or self.of(group) is None:
            return None
        return Trial(deployment_id=self.deployment.id, start_time=moment.time, is_canary=is_canary)

    def note(self, allocation: Allocation) -> None:
        """It has just been placed, or updated in place."""
        if allocation.trial:
            self._placed[allocation.assignment.group] += 1
            if allocation.is_canary:
                self._canaries.setdefault(allocation.assignment.group, []).append(allocation.key)

    def amend(self, group: str, **fields: object) -> None:
        assert self.deployment is not None
        groups = self.deployment.groups | {group: replace(self.deployment.groups[group], **fields)}
        self.deployment = replace(self.deployment, groups=groups)

    def succeed(self) -> None:
        assert self.deployment is not None
        self.deployment = replace(
            self.deployment, status="successful", cause="Deployment completed successfully"
        )

    def end_pass(self, moment: Moment) -> list[Deployment]:
        if self.deployment is None:
            return []
        for name, placed in self._placed.items():
            group = self.deployment.groups[name]
            canaries = (*group.placed_canaries, *self._canaries.get(name, ()))
            self.amend(name, placed=group.placed + placed, placed_canaries=canaries)
        self._placed, self._canaries = Counter(), {}
        is_unchanged = self.deployment == self._state.deployments.get(self.deployment.id)
        return [] if is_unchanged else [self.deployment.changed(moment)]

    def _stored(self) -> Deployment | None:
        own = self._state.deployments.by("job", self._job.key)
        of_version = (each for each in own if each.job_index == self._job.job_modify_index)
        return max(of_version, key=lambda each: each.create_index, default=None)


def _stage(deployment: Deployment | None) -> object:
    return deployment and (deployment.status, [group.promoted for group in deployment.groups.values()])
