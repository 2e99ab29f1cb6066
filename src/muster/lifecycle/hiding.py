"""A restart that a template caused is not shown to templates, or two tasks that watch each other never rest.

The task is marked until it has a process again. Each check of the allocation is held at its former status
until it passes again, since a check may probe a task, such as a proxy, that its service does not stand on.
"""

from muster.catalog.declared import declared_services
from muster.lifecycle.observations import Probed
from muster.lifecycle.run import AllocationRun, TaskRun
from muster.model.job import Group


def hide_restart(run: AllocationRun, task: TaskRun) -> None:
    task.restarts_for_template = True
    run.held_checks = {key: check.result.status for key, check in run.checks.items()} | run.held_checks


def release_if_recovered(run: AllocationRun, probe: Probed) -> None:
    """A warning is no recovery for a check that passed: many scripts exit with 1 until their task is up."""
    held, state = run.held_checks.get(probe.check_id), run.checks.get(probe.check_id)
    if not held or not state or _is_restarting(run) or probe.status != state.result.status:
        return
    if probe.status == "passing" or (probe.status == "warning" and held != "passing"):
        run.held_checks = {key: status for key, status in run.held_checks.items() if key != probe.check_id}


def release_the_rest(run: AllocationRun, group: Group, steady: int) -> None:
    """Those whose time is up, and those whose tasks are down for another reason."""
    if not run.held_checks:
        return
    has_time = _is_restarting(run) or any(steady < task.hidden_until for task in run.tasks.values())
    run.held_checks = {
        key: run.held_checks[key]
        for declared in declared_services(group)
        if has_time and not any(_is_otherwise_down(run.tasks[name]) for name in declared.tasks)
        for key in declared.checks
        if key in run.held_checks
    }


def _is_restarting(run: AllocationRun) -> bool:
    return any(task.restarts_for_template for task in run.tasks.values())


def _is_otherwise_down(task: TaskRun) -> bool:
    return not task.restarts_for_template and (bool(task.withdrawal) or task.phase in ("waiting", "starting"))
