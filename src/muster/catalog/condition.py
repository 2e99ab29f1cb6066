"""What a node's report says of one service."""

from collections.abc import Mapping
from typing import NamedTuple

from muster.catalog.declared import Declared
from muster.model.instance import InstanceState
from muster.model.report import CheckResult, TaskReport

_QUOTED_OUTPUT_CHARACTERS = 200


class Condition(NamedTuple):
    state: InstanceState
    reason: str
    leaving: bool = False  # It is going for good, and not only to be restarted.


def observed_condition(
    declared: Declared, tasks: Mapping[str, TaskReport], checks: Mapping[str, CheckResult]
) -> Condition | None:
    """None once every task that the service stands on has ended."""
    own = {name: tasks[name] for name in declared.tasks if name in tasks}
    if all(task.state == "dead" for task in own.values()):
        return None
    for name, task in own.items():
        if task.failed:
            return Condition("draining", f'task "{name}" has failed', leaving=True)
        if task.withdrawal == "stop":
            return Condition("draining", f'task "{name}" is being stopped: {task.reason}', leaving=True)
    for name, task in own.items():
        if task.withdrawal == "restart":
            return Condition("draining", f'task "{name}" is being restarted: {task.reason}')
    for name, task in own.items():
        if task.backing_off:
            return Condition("failing", f'task "{name}" waits to restart: {task.reason}')
    for name, task in own.items():
        if task.state == "pending":
            return Condition("starting", f'task "{name}" has not started: {task.reason}')
    return _checked_condition(declared, checks)


def is_listed(declared: Declared, condition: Condition) -> bool:
    """Whether load balancers are sent there."""
    if condition.state in ("starting", "failing"):
        return declared.service.meta.get("publish_unready") == "true"
    return condition.state == "ready"


def _checked_condition(declared: Declared, checks: Mapping[str, CheckResult]) -> Condition:
    results = [(check.name, checks.get(key, CheckResult())) for key, check in declared.checks.items()]
    for name, result in results:
        if result.has_passed and result.status == "critical":
            return Condition("failing", f'check "{name}" fails{_quote(result)}')
    for name, result in results:
        if not result.has_passed:
            return Condition("starting", f'check "{name}" has not passed yet{_quote(result)}')
    for name, result in results:
        if result.status == "warning":
            return Condition("ready", f'check "{name}" warns{_quote(result)}')
    return Condition("ready", "its tasks run and its checks pass" if results else "its tasks run")


def quote_output(output: str) -> str:
    shown = " ".join(output[:_QUOTED_OUTPUT_CHARACTERS].split())
    return f": {shown}" if shown else ""


def _quote(result: CheckResult) -> str:
    return quote_output(f"HTTP {result.status_code} {result.output}" if result.status_code else result.output)
