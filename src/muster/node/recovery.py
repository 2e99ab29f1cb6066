"""Waits until a restart is over, so that whoever restarts one allocation after another needs no guess."""

from muster.catalog.condition import Condition, observed_condition
from muster.catalog.declared import declared_services
from muster.host.runtime import Runtime, sleep
from muster.model.job import Group
from muster.model.report import Report
from muster.node.outbox import Outbox
from muster.node.runner import Runner
from muster.rpc.calls import CallError
from muster.text.duration import MILLISECOND, MINUTE, format_duration

LONGEST_RECOVERY = 5 * MINUTE

_POLL = 25 * MILLISECOND

ServiceKey = tuple[str, str, str]  # Its task, name and port.


class Recovery:
    def __init__(self, runner: Runner) -> None:
        """Make it just before the order is given."""
        self._runner = runner
        self._attempts = {name: task.attempt for name, task in runner.run.tasks.items()}
        conditions = _conditions(runner.group, runner.report)
        self._were_ready = [key for key, each in conditions.items() if each and each.state == "ready"]
        self._restarted: list[str] = []

    def note_order(self) -> None:
        self._restarted = [
            name
            for name, task in self._runner.run.tasks.items()
            if task.withdrawal == "restart" or task.attempt > self._attempts[name]
        ]

    async def wait(self, runtime: Runtime, outbox: Outbox) -> None:
        """Raises CallError if what was ready is not ready again in time."""
        runner = self._runner
        # The job's own shutdown_delay and kill_timeout bound this part.
        while any(self._has_old_process(name) for name in self._restarted):
            await sleep(_POLL)
        update = runner.group.update
        patience = min(LONGEST_RECOVERY, (update and update.healthy_deadline) or LONGEST_RECOVERY)
        give_up = runtime.steady() + patience
        while obstacle := self._obstacle(runner.acknowledged if outbox.link else runner.report):
            if runner.run.ending:
                if self._were_ready:
                    raise CallError(409, f"the allocation ends instead of returning: {runner.run.ending}")
                return
            if runtime.steady() >= give_up:
                raise CallError(504, f"restarted, but after {format_duration(patience)} {obstacle}")
            await sleep(_POLL)

    def _has_old_process(self, name: str) -> bool:
        task = self._runner.run.tasks[name]
        return task.is_up and task.attempt == self._attempts[name]

    def _obstacle(self, report: Report | None) -> str:
        for name in self._restarted:
            task = report.tasks.get(name) if report else None
            if task is None or task.restarts <= self._attempts[name]:
                return f'the server has not heard of the restart of task "{name}"'
            # A task that has been restarted once more has been started in between.
            if task.state == "pending" and task.restarts == self._attempts[name] + 1:
                return f'task "{name}" has not started: {task.reason}'
        conditions = _conditions(self._runner.group, report)
        for key in self._were_ready:
            if (condition := conditions.get(key)) and condition.state != "ready":
                return f'service "{key[1]}" is not ready: {condition.reason}'
        if self._were_ready and self._runner.run.ending:
            return self._runner.run.ending
        return ""


def _conditions(group: Group, report: Report | None) -> dict[ServiceKey, Condition | None]:
    return {
        (each.owner, each.service.name, each.service.port_label): observed_condition(
            each, report.tasks, report.checks
        )
        for each in declared_services(group)
        if report
    }
