"""One pass over all jobs that removes what nothing needs any more, in steps of bounded work."""

from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from heapq import heappop, heappush
from itertools import takewhile
from typing import TypeVar

from msgspec.structs import replace

from muster.control.bequests import may_pass_on_its_disk
from muster.control.needed import holds_its_seat, is_node_spent, links_a_wait, may_still_run
from muster.model.allocation import Allocation
from muster.model.job import Job, JobKey
from muster.model.job_entry import JobEntry
from muster.model.moment import Moment
from muster.model.retention import RecordCaps, RecordRetention
from muster.state.changes import Changes, Record
from muster.state.state import State

Item = TypeVar("Item")

LOOKS_PER_STEP = 2500  # About 10 ms of work, with the commit.
_LOOKS_PER_JOB = 8
_LOOKS_PER_DELETION = 8


class Sweep:
    """The state may change between two steps. Apply each step's changes, or else drop the sweep.

    `force` ignores how recently something ended. Without `keys`, it visits every job that has a record.
    """

    def __init__(
        self,
        state: State,
        moment: Moment,
        retention: RecordRetention,
        caps: RecordCaps,
        *,
        force: bool,
        keys: Iterable[JobKey] | None = None,
    ) -> None:
        self._state = state
        self._moment = moment
        self._retention = retention
        self._caps = caps
        self._force = force
        self._garbage: list[Record] = []
        self._parents: dict[JobKey, JobEntry] = {}
        self._steps = self._work(self._all_keys() if keys is None else keys)
        self.is_done = False

    def advance(self, moment: Moment, budget: int = LOOKS_PER_STEP) -> Changes:
        self._moment, self._garbage, self._parents = moment, [], {}
        for looks in self._steps:
            budget -= looks
            if len(self._garbage) * _LOOKS_PER_DELETION >= budget:
                break
        else:
            self.is_done = True
        return Changes(list(self._parents.values()), self._garbage)

    def _all_keys(self) -> Iterator[JobKey | None]:
        """Each job at its oldest version, or else its oldest evaluation. None for any other record."""
        versions, evaluations = self._state.job_versions, self._state.evaluations
        for version in _newest_first(versions):
            yield version.key if next(iter(versions.by("job", version.key)), None) is version else None
        for evaluation in _newest_first(evaluations):
            key = evaluation.job_key
            is_oldest = next(iter(evaluations.by("job", key)), None) is evaluation
            yield key if is_oldest and not versions.by("job", key) else None

    def _work(self, keys: Iterable[JobKey | None]) -> Iterator[int]:
        ended: list[tuple[int, JobKey]] = []  # A heap of the latest to end.
        for key in keys:
            yield 1
            if key and (end_time := (yield from self._sweep_job(key, self._retention.job_gc_threshold))):
                heappush(ended, (end_time, key))
                if len(ended) > self._caps.ended_jobs:
                    yield from self._sweep_job(heappop(ended)[1], self._caps.grace)

    def _sweep_job(self, key: JobKey, job_age: int) -> Generator[int, None, int | None]:
        """Returns since when the job has been over, if it is and stays."""
        yield _LOOKS_PER_JOB
        end_time = yield from self._end_time(key)
        entry = self._state.jobs.get(key)
        if entry is None:  # It was purged.
            job_age = min(job_age, self._retention.eval_gc_threshold)
        if end_time is None or not self._is_older(end_time, job_age):
            yield from self._sweep_records(key, is_gone=False)
            return end_time
        if entry:
            # First, or the scheduler might run again what it finds missing.
            self._garbage.append(entry)
            self._count_as_dead(entry)
        yield from self._sweep_records(key, is_gone=True)
        return None

    def _end_time(self, key: JobKey) -> Generator[int, None, int | None]:
        """A service that is not stopped is never over, even at a count of 0: it may be scaled up again.

        Nor is a job that has yet to be started.
        """
        state = self._state
        job, start = state.job(key), self._moment.index
        if job and not (job.stop or (job.is_batch and not job.is_parent)):
            return None
        if job and state.jobs[key].awaits_first_start:
            return None
        end_time = job.submit_time if job else 0
        for evaluation in _newest_first(state.evaluations.by("job", key)):
            if evaluation.is_open:
                return None
            end_time = max(end_time, evaluation.modify_time if job is None else 0)
            yield 1
        for allocation in _newest_first(state.allocations.by("job", key)):
            if allocation.key in state.allocations and may_still_run(state, allocation, self._moment.time):
                return None
            end_time = max(end_time, allocation.finish_time)
            yield 1
        # With no new evaluation, there is no new allocation either.
        latest = next(_newest_first(state.evaluations.by("job", key)), None)
        return None if state.job(key) is not job or (latest and latest.create_index >= start) else end_time

    def _sweep_records(self, key: JobKey, *, is_gone: bool) -> Iterator[int]:
        """What is written after it has begun is left for the next sweep."""
        state, retention, caps = self._state, self._retention, self._caps
        job, start = None if is_gone else state.job(key), self._moment.index
        versions = _newest_first(state.job_versions.by("job", key))
        deployments = _newest_first(state.deployments.by("job", key))
        evaluations = _newest_first(state.evaluations.by("job", key))
        needed: set[str | int] = set(state.jobs[key].history if job else ())  # Ids, and versions' indexes.
        spares = Counter[type[Record]]()

        def collects(record: Record, time: int, age: int, cap: int) -> bool:
            spares[type(record)] += 1
            if is_gone or self._is_older(time, min(age, caps.grace) if spares[type(record)] > cap else age):
                self._garbage.append(record)
                return True
            return False

        age = retention.batch_eval_gc_threshold if job and job.is_batch else retention.eval_gc_threshold
        size = sum(each.count for each in job.task_groups) if job else 0
        cap = caps.allocations + size * (len(state.nodes) if job and job.is_system else 1)
        for seen in _newest_first(state.allocations.by("job", key)):
            yield 1
            each = state.allocations.get(seen.key)
            if each and (self._is_needed(job, each) or not collects(each, each.finish_time, age, cap)):
                needed.update(_references(each))
        for deployment in deployments:
            yield 1
            # Without the current version's, its rollout would start again.
            is_current = job is not None and deployment.job_index == job.job_modify_index
            if deployment.is_active:
                needed.add(deployment.job_index)
            elif not is_current and deployment.id not in needed:
                time = deployment.modify_time
                collects(deployment, time, retention.deployment_gc_threshold, caps.deployments)
        for evaluation in evaluations:
            yield 1
            if not evaluation.is_open and evaluation.id not in needed:
                own_age = min(age, caps.grace) if evaluation.status == "canceled" else age
                collects(evaluation, evaluation.modify_time, own_age, caps.evaluations)
        for version in versions:
            yield 1
            if version.job_modify_index not in needed and start != self._moment.index:
                # While a deployment holds a version back, a new allocation may be given an old one.
                needed.update(self._versions_placed_since(key, start))
                start = self._moment.index
            if version.job_modify_index not in needed:
                source = state.submissions.get(version.version_key)
                self._garbage += [version, source] if source else [version]

    def _is_needed(self, job: Job | None, allocation: Allocation) -> bool:
        state, now = self._state, self._moment.time
        if may_still_run(state, allocation, now) or links_a_wait(state, allocation):
            return True
        if job is None:
            return False
        if may_pass_on_its_disk(state, job, allocation):
            return True
        node = state.nodes[allocation.node_id]  # A system job's seat is its node, and goes with that.
        has_seat = not (job.is_system and is_node_spent(node, now, self._retention, force=self._force))
        return has_seat and holds_its_seat(state, job, allocation)

    def _versions_placed_since(self, key: JobKey, index: int) -> Iterator[int]:
        allocations = _newest_first(self._state.allocations.by("job", key))
        new = takewhile(lambda each: each.create_index >= index, allocations)
        return (each.assignment.job_index for each in new)

    def _count_as_dead(self, child: JobEntry) -> None:
        parent = self._parents.get(child.parent_key) or self._state.jobs.get(child.parent_key)
        if parent and child.counted_as != "dead":
            children = parent.children.moved(child.counted_as, "dead", self._moment.index)
            self._parents[parent.key] = replace(parent, children=children)

    def _is_older(self, time: int, age: int) -> bool:
        return self._force or self._moment.time - time > age


def _references(allocation: Allocation) -> Iterator[str | int]:
    yield from (allocation.evaluation_id, allocation.assignment.job_index)
    if allocation.report:
        yield allocation.report.job_index
    if allocation.trial and not allocation.is_finished:
        yield allocation.trial.deployment_id


def _newest_first(rows: Iterable[Item]) -> Iterator[Item]:
    """Of a copy, which lets go of each in turn, so that the deleted ones are not all freed in one step."""
    copy = list(rows)
    return (copy.pop() for _ in range(len(copy)))
