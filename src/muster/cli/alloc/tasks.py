"""Chooses the task of an allocation that a command is about."""

from muster.cli.errors import CommandError, NotFoundError
from muster.client.http import Json
from muster.text.suggest import did_you_mean


def own_group(allocation: Json) -> Json:
    groups = (allocation.get("Job") or {}).get("TaskGroups") or ()
    return next((group for group in groups if group["Name"] == allocation["TaskGroup"]), {})


def group_tasks(allocation: Json) -> list[Json]:
    return list(own_group(allocation).get("Tasks") or ())


def named_task(allocation: Json, flag: str | None, positional: str | None) -> str:
    """The task that -task or the last argument names, or "" when neither does."""
    if flag and positional and flag != positional:
        raise CommandError(f'-task says "{flag}" but the argument says "{positional}"; give only one')
    name, names = flag or positional or "", _task_names(allocation)
    if name and name not in names:
        hint = did_you_mean(name, names) or f" It has: {', '.join(names)}"
        raise NotFoundError(f'the allocation has no task "{name}".{hint}')
    return name


def only_task(allocation: Json) -> str:
    names = _task_names(allocation)
    if len(names) != 1:
        raise CommandError(f"the allocation has several tasks; name one of: {', '.join(names)}")
    return names[0]


def _task_names(allocation: Json) -> list[str]:
    return sorted(
        {task["Name"] for task in group_tasks(allocation)} | set(allocation.get("TaskStates") or ())
    )
