"""Whether an allocation is doing well enough for an update or a drain to go on."""

from muster.catalog.declared import declared_services
from muster.model.job import Group
from muster.model.report import Report

_GOOD_ENOUGH = {"require_healthy": ("passing",), "ignore_warnings": ("passing", "warning")}


def runs_steadily(group: Group, report: Report) -> bool:
    """Its lasting tasks run, and no task is in trouble."""
    lasting = (report.tasks.get(task.name) for task in group.tasks if task.hook == "main" or task.is_sidecar)
    return all(task and task.state == "running" and not task.withdrawal for task in lasting) and not any(
        task.failed or task.backing_off for task in report.tasks.values()
    )


def passes_checks(group: Group, report: Report) -> bool:
    for declared in declared_services(group):
        if (owner := group.task(declared.owner)) and owner.hook != "main" and not owner.is_sidecar:
            continue  # Its task is not meant to last.
        for key, check in declared.checks.items():
            wanted, result = _GOOD_ENOUGH.get(check.on_update), report.checks.get(key)
            if wanted and not (result and result.status in wanted):
                return False
    return True
