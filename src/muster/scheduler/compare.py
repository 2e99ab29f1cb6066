"""Which changes to a job can be made while its tasks keep running."""

from muster.model.job import Group, Job
from muster.model.task import Task


def task_needs_restart(
    old_job: Job, old_group: Group, old_task: Task, new_job: Job, new_group: Group, new_task: Task
) -> bool:
    return _fixed_at_start(old_job, old_group, old_task) != _fixed_at_start(new_job, new_group, new_task)


def group_needs_restart(old_job: Job, old_group: Group, new_job: Job, new_group: Group) -> bool:
    if (old_group.networks, old_group.ephemeral_disk) != (new_group.networks, new_group.ephemeral_disk):
        return True
    old_tasks = {task.name: _fixed_at_start(old_job, old_group, task) for task in old_group.tasks}
    return old_tasks != {task.name: _fixed_at_start(new_job, new_group, task) for task in new_group.tasks}


def rollout_warnings(old_job: Job | None, new_job: Job) -> tuple[str, ...]:
    """For each group whose copies Nomad would replace one at a time, and Muster replaces together."""
    if old_job is None or old_job.stop:
        return ()
    return tuple(
        f'all copies of group "{group.name}" are replaced at once: Muster has no rolling updates yet'
        for group in new_job.task_groups
        if (old_group := old_job.group(group.name))
        and min(old_group.count, group.count) > 1
        and group.update
        and group.update.max_parallel
        and group_needs_restart(old_job, old_group, new_job, group)
    )


def _fixed_at_start(job: Job, group: Group, task: Task) -> tuple[object, ...]:
    return (
        task.driver,
        task.config,
        task.env,
        job.meta | group.meta | task.meta,
        task.templates,
        task.resources,
        task.lifecycle,
        task.log_config,
    )
