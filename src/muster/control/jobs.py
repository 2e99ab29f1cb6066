"""Registering, planning, scaling, stopping and purging jobs."""

from msgspec.structs import replace

from muster.control.children import orphans_of, parent_counting
from muster.control.refusal import ConflictError, NotFoundError, RefusedError
from muster.model.evaluation import new_evaluation
from muster.model.job import MAX_GROUP_COUNT, Job, JobKey
from muster.model.job_entry import JobEntry, ScalingEvent, Submission
from muster.model.moment import Moment
from muster.scheduler.reconcile import Reconciliation
from muster.state.changes import Changes, Record
from muster.state.state import State

KEPT_VERSIONS = 6
KEPT_SCALING_EVENTS = 20


def register_job(
    state: State,
    moment: Moment,
    job: Job,
    *,
    submission: Submission | None = None,
    expected_index: int | None = None,
    preserve_counts: bool = False,
    preserve_resources: bool = False,
    priority: int = 0,
    is_privileged: bool = False,
) -> Changes:
    """Writes a new version if the job differs from the stored, and an evaluation unless it is a parent.

    `priority` is the evaluation's, if it is not to be the job's.
    """
    require_registration_allowed(state, is_privileged=is_privileged)
    current = state.job(job.key)
    _require_index(current, expected_index)
    if current and preserve_counts:
        job = _with_counts(job, {group.name: group.count for group in current.task_groups})
    if current and preserve_resources:
        job = _with_resources(job, current)
    entry, job = next_version(state, moment, job)
    evaluation = replace(new_evaluation(job, "job-register", moment), priority=priority or job.priority)
    records: list[Record] = [] if job.is_parent else [evaluation]
    if job is not current:
        records += [entry, job]
        if submission:
            records.append(replace(submission, version_key=job.version_key))
    return Changes(records)


def plan_job(state: State, moment: Moment, job: Job) -> Reconciliation:
    """A dry run of `register_job` and its evaluation. Advance it, and apply nothing."""
    entry, job = next_version(state, moment, job)
    return Reconciliation(state, entry, job, new_evaluation(job, "job-register", moment), moment)


def launch_child(state: State, moment: Moment, model: Job, child_id: str, triggered_by: str) -> Changes:
    """`model` is the parent, with whatever the child is to have otherwise. No job has `child_id` yet."""
    entry, job = next_version(state, moment, replace(model, id=child_id, name=child_id, parent_id=model.id))
    status = "running" if job.is_parent else "pending"
    records: list[Record] = [
        replace(entry, counted_as=status, idempotency_token=job.dispatch_idempotency_token),
        job,
        *parent_counting(state, moment, entry, status),
    ]
    return Changes(records if job.is_parent else [*records, new_evaluation(job, triggered_by, moment)])


def stop_job(
    state: State,
    moment: Moment,
    key: JobKey,
    *,
    purge: bool = False,
    skip_shutdown_delay: bool = False,
    priority: int = 0,
) -> Changes:
    """Stopping a job that does not exist changes nothing, so that a request can be repeated."""
    current = state.job(key)
    if current is None:
        return Changes()
    entry, job = (
        (state.jobs[key], current) if purge else next_version(state, moment, replace(current, stop=True))
    )
    evaluation = replace(
        new_evaluation(job, "job-deregister", moment),
        skip_shutdown_delay=skip_shutdown_delay,
        priority=priority or job.priority,
    )
    records: list[Record] = [] if job.is_parent else [evaluation]
    if purge:
        return Changes([*records, *parent_counting(state, moment, entry, "dead")], delete=[entry])
    return Changes(records if job is current else [*records, entry, job])


def scale_job(
    state: State,
    moment: Moment,
    key: JobKey,
    event: ScalingEvent,
    *,
    expected_index: int | None = None,
    policy_override: bool = False,
    is_privileged: bool = False,
) -> Changes:
    """The caller fills in the event's group, count and note; this fills in the rest."""
    require_registration_allowed(state, is_privileged=is_privileged)
    current = require_job(state, key)
    _require_index(current, expected_index)
    group = current.group(event.group)
    if group is None:
        raise RefusedError(f'task group "{event.group}" specified for scaling does not exist in job')
    event = replace(event, previous_count=group.count, time=moment.time, index=moment.index)
    entry = state.jobs[key]
    records: list[Record] = []
    if event.count is not None:
        policy = None if policy_override else group.scaling
        lowest, highest = (policy.min, policy.max) if policy else (0, MAX_GROUP_COUNT)
        highest = min(highest, 1 if current.is_system else MAX_GROUP_COUNT)
        if not lowest <= event.count <= highest:
            raise RefusedError(f'the count of group "{group.name}" must be from {lowest} to {highest}')
        entry, job = next_version(state, moment, _with_counts(current, {group.name: event.count}))
        records = [] if job is current else [job]
        if not job.is_parent:
            evaluation = new_evaluation(job, "job-scaling", moment)
            event = replace(event, evaluation_id=evaluation.id)
            records.append(evaluation)
    events = (event, *entry.scaling_events)[:KEPT_SCALING_EVENTS]
    return Changes([*records, replace(entry, scaling_events=events, modify_index=moment.index)])


def evaluate_job(state: State, moment: Moment, key: JobKey, *, force_reschedule: bool = False) -> Changes:
    job = require_job(state, key)
    if job.is_parent:
        raise RefusedError(f"can't evaluate {'periodic' if job.periodic else 'parameterized'} job")
    evaluation = new_evaluation(job, "job-register", moment)
    return Changes([replace(evaluation, force_reschedule=force_reschedule)])


def require_job(state: State, key: JobKey) -> Job:
    job = state.job(key)
    if job is None:
        raise NotFoundError("job not found")
    return job


def next_version(state: State, moment: Moment, job: Job) -> tuple[JobEntry, Job]:
    """The job as it will be stored: the very record that is stored now, if nothing differs."""
    if job.namespace not in state.namespaces:
        raise RefusedError(f'job "{job.id}" is in nonexistent namespace "{job.namespace}"')
    if job.node_pool not in state.node_pools:
        raise RefusedError(f'job "{job.id}" is in nonexistent node pool "{job.node_pool}"')
    current = state.job(job.key)
    job = replace(
        job, version=0, submit_time=moment.time, create_index=moment.index, job_modify_index=moment.index
    )
    if current is None:
        entry = JobEntry(
            namespace=job.namespace,
            id=job.id,
            type=job.type,
            parent_id=job.parent_id,
            children=orphans_of(state, job.key),
            launch_time=moment.time if job.periodic else 0,
            history=(moment.index,),
            renewed_index=moment.index,
            awaits_first_start=job.stop,
            modify_index=moment.index,
        )
        return entry, job
    _require_same_kind(current, job)
    entry = state.jobs[job.key]
    job = replace(job, version=current.version + 1, create_index=current.create_index)
    restamped = replace(current, version=job.version, submit_time=moment.time, job_modify_index=moment.index)
    if job == restamped:
        return entry, current
    only_counts_differ = job == _with_counts(
        restamped, {group.name: group.count for group in job.task_groups}
    )
    history = (moment.index, *entry.history)[:KEPT_VERSIONS]
    if entry.stable and max(entry.stable) not in history:
        history = (*history[:-1], max(entry.stable))  # An automatic revert needs it.
    # A schedule that is new, or was off, has missed nothing.
    starts_afresh = job.periodic and (job.periodic, job.stop) != (current.periodic, current.stop)
    entry = replace(
        entry,
        launch_time=moment.time if starts_afresh else entry.launch_time,
        history=history,
        stable=tuple(index for index in entry.stable if index in history),
        renewed_index=entry.renewed_index if only_counts_differ else moment.index,
        awaits_first_start=entry.awaits_first_start and job.stop,
        modify_index=moment.index,
    )
    return entry, job


def _require_same_kind(current: Job, job: Job) -> None:
    if current.type != job.type:
        raise RefusedError(f'cannot update job from type "{current.type}" to "{job.type}"')
    if current.dispatched != job.dispatched:
        raise RefusedError("field 'Dispatched' is read-only: a dispatched job cannot be submitted again")
    for kind, old, new in (
        ("periodic", current.periodic, job.periodic),
        ("parameterized", current.parameterized_job, job.parameterized_job),
    ):
        if (old is None) != (new is None):
            before, after = (kind, f"non-{kind}") if old else (f"non-{kind}", kind)
            raise RefusedError(f"cannot update {before} job to being {after}; purge it first")


def _with_resources(job: Job, current: Job) -> Job:
    kept = {(group.name, task.name): task.resources for group in current.task_groups for task in group.tasks}
    groups = []
    for group in job.task_groups:
        tasks = (
            replace(each, resources=kept.get((group.name, each.name), each.resources)) for each in group.tasks
        )
        groups.append(replace(group, tasks=tuple(tasks)))
    return replace(job, task_groups=tuple(groups))


def _with_counts(job: Job, counts: dict[str, int]) -> Job:
    groups = tuple(replace(group, count=counts.get(group.name, group.count)) for group in job.task_groups)
    return replace(job, task_groups=groups)


def require_registration_allowed(state: State, *, is_privileged: bool) -> None:
    if state.scheduler_config.reject_job_registration and not is_privileged:
        raise RefusedError("job registration and scaling are disabled by the scheduler configuration")


def _require_index(current: Job | None, expected_index: int | None) -> None:
    """Nomad's CLI recognises this conflict by the message's first words."""
    if expected_index is None or expected_index == (current.job_modify_index if current else 0):
        return
    if current is None:
        cause = "job does not exist"
    elif expected_index == 0:
        cause = "job already exists"
    else:
        cause = f"job exists with conflicting job modify index: {current.job_modify_index}"
    raise ConflictError(f"Enforcing job modify index {expected_index}: {cause}")
